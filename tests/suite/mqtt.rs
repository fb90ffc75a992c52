//! Logging in to a real Mosquitto, and what Home Assistant and other clients see there.

use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::broker::Mosquitto;
use crate::support::*;

fn tool(home: &Home, program: &str, arguments: &str) {
    let output = Command::new(program).args(arguments.split(' ')).current_dir(home.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn tls_client_certificates_and_passwords_are_checked_and_no_password_is_logged() {
    let (home, port) = (Home::new(), free_port());
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
    for name in ["ca", "stranger"] {
        tool(&home, "openssl", &format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.pem"));
    }
    for name in ["broker", "client"] {
        let signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        tool(&home, "openssl", &format!("{request} -subj /CN={name} {signed} -keyout {name}.key -out {name}.pem"));
    }
    tool(&home, "mosquitto_passwd", "-b -c users shop s3cret");
    home.write("password.txt", "\u{feff}s3cret\r\n");
    let files =
        [("cafile", "ca.pem"), ("certfile", "broker.pem"), ("keyfile", "broker.key"), ("password_file", "users")];
    let files = files.map(|(key, name)| format!("{key} {}\n", home.path(name).display())).concat();
    let broker = Mosquitto::start(&format!("listener {port} 127.0.0.1\nrequire_certificate true\n{files}"));

    let attempt = |command: &str, flags: &str, variables: &[(&str, &str)]| {
        let mut jhalak = home.bare(&[command, &sample("cat"), "--json", "--mqtt-user", "shop", "--mqtt"]);
        jhalak.arg(format!("mqtts://127.0.0.1:{port}")).args(flags.split(' ')).arg("--models").arg(&*MODELS);
        let output = jhalak
            .env("RUST_LOG", "trace")
            .env_remove("SSL_CERT_DIR")
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        assert!(!String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).contains("s3cret"));
        output
    };
    let (identity, password) = ("--mqtt-cert client.pem --mqtt-key client.key", ("JHALAK_MQTT_PASSWORD", "s3cret"));
    for (flags, variable, verdict) in [
        (format!("--mqtt-ca stranger.pem {identity}"), password, "check --mqtt-ca"),
        ("--mqtt-ca ca.pem".into(), password, "PROBLEM broker"),
        (format!("--mqtt-ca ca.pem {identity}"), (password.0, "wrong s3cret"), "refuses the login"),
        (format!("--mqtt-ca users {identity}"), password, "holds none"),
        (format!("--mqtt-password-file password.txt {identity}"), ("SSL_CERT_FILE", "ca.pem"), "accepts us"),
    ] {
        let report = String::from_utf8(attempt("doctor", &flags, &[variable]).stdout).unwrap();
        assert!(report.contains(verdict), "{flags}: {report}");
    }
    let printed = events(&attempt("run", &format!("--mqtt-ca ca.pem {identity}"), &[password]));
    assert_eq!(broker.events("jhalak/camera/events"), printed);
}

#[test]
fn home_assistant_finds_us_again_after_it_or_the_broker_restarts() {
    let (home, mut broker) = (Home::new(), Mosquitto::start(""));
    let mut heard = broker.listen("#");
    let mut jhalak = home.watch("cat", &["--mqtt", &broker.url()]);
    let discovery = heard.out.json("homeassistant/device/jhalak_camera_");
    let caption = jhalak.out.json("caption");
    assert_eq!(heard.out.json(r#""event_type":"caption""#)["hi"], caption["hi"]);

    broker.publish("homeassistant/status", "online", &[]);
    heard.out.until("homeassistant/status");
    assert_eq!(heard.out.json(""), discovery);
    assert_eq!(heard.out.until(""), "jhalak/camera/available online");
    let state = heard.out.json("");
    assert_eq!(json!(["hi", "counts", "camera"].map(|key| &state[key])), json!([caption["hi"], {"cat": 1}, "ok"]));

    broker.restart_empty();
    assert_eq!(broker.listen("homeassistant/#").out.json("config"), discovery);
    broker.listen("jhalak/camera/available").out.until("online");
    let mut heard = broker.listen("jhalak/camera/happened");
    broker.publish(discovery["components"]["describe"]["command_topic"].as_str().unwrap(), "PRESS", &[]);
    assert_eq!(heard.out.json("happened")["seq"], caption["seq"].as_u64().unwrap() + 1);
}

#[test]
fn we_go_offline_however_we_end_and_a_pause_outlasts_it() {
    let (home, broker) = (Home::new(), Mosquitto::start(""));
    let mut heard = broker.listen("jhalak/camera/+");
    let mut jhalak = home.watch("cat", &["--mqtt", &broker.url()]);
    heard.out.until(r#""event_type":"caption""#);
    // As the will of an earlier run would.
    broker.publish("jhalak/camera/available", "offline", &["-r"]);
    heard.out.until("available online");
    broker.publish("jhalak/camera/pause/set", "ON", &[]);
    heard.out.until(r#""paused":true"#);
    jhalak.end(Signal::SIGKILL);
    heard.out.until("available offline");

    home.film("film.y4m", 1, &[("astronaut", 2), ("black", 2)]);
    let mut jhalak = home.run(&["film.y4m", "--loop", "--realtime", "--mqtt", &broker.url()]);
    assert_eq!(jhalak.out.json("")["state"], "cannot_see");
    broker.publish("jhalak/camera/pause/set", "OFF", &[]);
    jhalak.out.until("person");
    assert_eq!(jhalak.end(Signal::SIGTERM), Some(0));
    heard.out.until("available offline");
}

#[test]
fn a_translation_request_is_answered_under_its_id_and_a_bad_one_says_why() {
    let (home, broker) = (Home::new(), Mosquitto::start(""));
    broker.publish("jhalak/camera/translate", "A retained request.", &["-r"]);
    let mut heard = broker.listen("jhalak/camera/+");
    let _jhalak = home.watch("cat", &["--mqtt", &broker.url(), "--no-discovery"]);
    heard.out.until(r#""event_type":"caption""#);
    let mut ask = |request: &str| {
        broker.publish("jhalak/camera/translate", request, &[]);
        heard.out.json("camera/reply ")
    };
    let reply = ask(r#"{"id": 7, "en": "a <mask> in a field", "tags": ["elephant"]}"#);
    assert!(reply["id"] == 7 && reply["hi"].as_str().unwrap().contains("हाथी"), "{reply}");
    assert!(ask("a <mask> on a bed")["hi"].as_str().unwrap().contains("बिल्ली"));
    let refusal = ask(r#"{"id": "x", "text": "a dog"}"#);
    assert!(refusal["id"] == "x" && refusal["error"].as_str().unwrap().contains("missing field `en`"), "{refusal}");
    assert!(ask(&"a ".repeat(40_000))["error"].as_str().unwrap().contains("over 65536 bytes"));
    assert_eq!(heard.out.seen.iter().filter(|line| line.contains("camera/reply ")).count(), 4);
}

#[test]
fn clones_of_one_image_both_stay_connected_and_a_forced_clash_is_explained() {
    let (homes, broker) = ([Home::new(), Home::new()], Mosquitto::start(""));
    let start =
        |flags: &[&str]| homes.each_ref().map(|home| home.watch("cat", &[&["--mqtt", &broker.url()], flags].concat()));
    let mut heard = broker.listen("jhalak/camera/happened");
    for mut clone in start(&[]).map(|clone| (heard.out.until("caption"), clone).1) {
        clone.end(Signal::SIGTERM);
        assert_eq!(clone.log.all(), [""; 0]);
    }
    start(&["--mqtt-client-id", "same"])[0].log.until("another device using the client id same");
}
