//! Serial and MQTT, against a real pseudo-terminal and a real Mosquitto.

use std::io::{BufRead, BufReader, Read};
use std::process::Command;
use std::time::Duration;

use jhalak::event::{Body, State};
use jhalak::pipeline::Stamper;
use jhalak::sink::{Failure, Serial, SerialFormat, Sink};
use serialport::{SerialPort, TTYPort};

use crate::broker::Mosquitto;
use crate::support::*;

/// The reading end, and the path for jhalak to open.
fn terminal() -> (TTYPort, String) {
    let (reader, device) = TTYPort::pair().unwrap();
    let path = device.name().unwrap();
    // Left open, as a receiver's end of a cable is.
    std::mem::forget(device);
    (reader, path)
}

fn received(reader: &mut TTYPort) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).expect_err("a terminal ends by timing out");
    bytes
}

#[test]
fn stdout_serial_and_mqtt_carry_the_same_captions() {
    let (home, broker, (mut reader, port)) = (Home::new(), Mosquitto::start(""), terminal());
    home.film("film.mp4", 25, &[("astronaut", 2), ("cat", 2), ("coffee", 2)]);
    let args = ["run", "film.mp4", "--json", "--name", "दुकान 1", "--serial", &port, "--mqtt", &broker.url()];
    let printed = events(&home.jhalak(&args));
    assert_each_contains(&said(&printed), &["person", "cat", "cup"]);
    assert_eq!(broker.events("jhalak/दुकान 1/events", printed.len()), printed);
    let captions = printed.iter().filter(|event| event["type"] == "caption");
    let lines: String =
        captions.flat_map(|e| ["en", "hi"].map(|key| format!("{}\r\n", e[key].as_str().unwrap()))).collect();
    assert_eq!(String::from_utf8(received(&mut reader)).unwrap(), lines);
}

#[test]
fn serial_json_carries_every_event() {
    let (home, (mut reader, port)) = (Home::new(), terminal());
    let printed =
        events(&home.jhalak(&["run", &sample("cat"), "--json", "--serial", &port, "--serial-format", "json"]));
    assert_eq!(printed.len(), 2);
    assert_eq!(json_lines(received(&mut reader)), printed);
}

#[test]
fn a_stalled_serial_reader_gets_every_byte_once_when_it_resumes() {
    let (mut reader, port) = terminal();
    let mut serial = Serial::open(&port, 115_200, SerialFormat::Json).unwrap();
    let mut stamper = Stamper::new("door", None, jiff::Timestamp::now).unwrap();
    let moment = stamper.moment(Duration::ZERO..Duration::ZERO);
    let mut events = (0..10_000).map(|_| stamper.stamp(&moment, Body::Status { state: State::Ok }, vec![]).unwrap());
    let stuck = events.find(|event| matches!(serial.send(event), Err(Failure::Passing(_)))).unwrap();
    let before = received(&mut reader);
    assert!(serial.send(&stuck).is_ok());
    let lines = json_lines([before, received(&mut reader)].concat());
    assert!(lines.iter().map(|event| event["seq"].as_u64().unwrap()).eq(1..=stuck.seq));
}

#[test]
fn events_wait_for_a_broker_that_comes_up_late() {
    let (home, mut broker) = (Home::new(), Mosquitto::start(""));
    broker.stop();
    let mut child = home.start(&["run", &sample("cat"), "--json", "--mqtt", &broker.url()]);
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.next().unwrap().unwrap().contains("cannot reach the MQTT broker"));
    broker.resume();
    let printed = events(&child.wait_with_output().unwrap());
    assert_eq!(broker.events("jhalak/camera/events", 2), printed);
}

#[test]
fn mqtts_publishes_only_to_a_broker_that_the_system_trusts() {
    let (home, port) = (Home::new(), free_port());
    for name in ["broker", "stranger"] {
        let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
        let arguments = format!("{request} -addext basicConstraints=CA:FALSE -keyout {name}.key -out {name}.pem");
        assert!(
            Command::new("openssl")
                .args(arguments.split(' '))
                .current_dir(home.path(""))
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    let [certificate, key] = ["broker.pem", "broker.key"].map(|name| home.path(name).display().to_string());
    let broker = Mosquitto::start(&format!("listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n"));
    let run_trusting = |certificate: &str| {
        let mut command = home.bare(&["run", &sample("cat"), "--json", "--mqtt", &format!("mqtts://127.0.0.1:{port}")]);
        command
            .arg("--models")
            .arg(&*MODELS)
            .env("SSL_CERT_FILE", certificate)
            .env_remove("SSL_CERT_DIR")
            .output()
            .unwrap()
    };

    let refused = run_trusting("stranger.pem");
    let log = String::from_utf8_lossy(&refused.stderr);
    assert!(log.contains("certificate") && log.contains("2 events did not reach the MQTT broker"), "{log}");
    assert_eq!((refused.status.code(), json_lines(&refused.stdout).len()), (Some(1), 2));

    let printed = events(&run_trusting("broker.pem"));
    assert_eq!(broker.events("jhalak/camera/events", 2), printed);
}
