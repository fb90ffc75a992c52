//! Nothing lost on the way to a real Mosquitto.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::broker::Mosquitto;
use crate::running::Running;
use crate::support::*;

const EVENTS: &str = "jhalak/camera/events";

fn seq(event: &Value) -> u64 {
    event["seq"].as_u64().unwrap()
}

#[test]
fn a_thousand_events_survive_20_broker_restarts_and_20_kills() {
    let (home, mut broker, mut random) = (Home::new(), Mosquitto::start(""), fastrand::Rng::with_seed(1));
    let mut printed = Vec::new();
    for _ in 0..20 {
        let mut jhalak = home.blink(&["--mqtt", &broker.url()]);
        let mut go_on = |jhalak: &mut Running| (0..random.usize(17..24)).for_each(|_| drop(jhalak.out.until("")));
        go_on(&mut jhalak);
        broker.stop();
        go_on(&mut jhalak);
        broker.resume();
        go_on(&mut jhalak);
        jhalak.end(Signal::SIGKILL);
        printed.extend(jhalak.events());
    }
    printed.extend(events(&home.jhalak(&["run", &sample("cat"), "--json", "--mqtt", &broker.url()])));

    let mut arrived = BTreeMap::new();
    for event in broker.events(EVENTS) {
        let is_newest = arrived.last_key_value().is_none_or(|(&last, _)| seq(&event) > last);
        let earlier = arrived.insert(seq(&event), event.clone());
        assert!(earlier.map_or(is_newest, |earlier| earlier == event), "{event} is out of order, or reuses a number");
    }
    assert!(printed.len() > 1000 && printed.iter().all(|event| arrived.get(&seq(event)) == Some(event)));
}

#[test]
fn events_wait_for_a_broker_that_comes_up_late() {
    let (home, mut broker) = (Home::new(), Mosquitto::start(""));
    broker.stop();
    let mut jhalak = home.run(&[&sample("cat"), "--mqtt", &broker.url()]);
    jhalak.log.until("cannot reach the MQTT broker");
    broker.resume();
    assert_eq!(jhalak.events(), broker.events(EVENTS));
}

#[test]
fn what_a_silent_link_swallowed_arrives_later_or_is_counted_and_fires_no_automation() {
    let (home, broker) = (Home::new(), Mosquitto::start(""));
    let (flags, mut heard) = (["--mqtt", &broker.url(), "--outbox-events", "3"], broker.listen("jhalak/camera/+"));
    let mut jhalak = home.watch("cat", &flags);
    heard.out.until(r#""event_type":"caption""#);
    broker.publish("jhalak/camera/describe", "", &[]);
    heard.out.until(r#""event_type":"caption""#);
    jhalak.end(Signal::SIGTERM);

    // Frozen, it takes connections and bytes and answers nothing.
    broker.signal(Signal::SIGSTOP);
    home.film("film.y4m", 1, &[("cat", 2), ("black", 2), ("cat", 2)]);
    let mut jhalak = home.run(&[&["film.y4m", "--realtime"], &flags[..]].concat());
    jhalak.out.until(r#""state":"ok""#);
    jhalak.out.until("caption");
    jhalak.end(Signal::SIGKILL);
    let swallowed = jhalak.events();
    broker.signal(Signal::SIGCONT);

    let _restarted = home.run(&[&["/dev/video987", "--wait", "--mqtt", &broker.url()][..]].concat());
    assert_eq!(heard.out.json(r#""camera":"camera_lost""#)["dropped"], swallowed.len() - 3);
    assert_eq!(heard.out.json("happened")["event_type"], "camera_lost");
    assert_eq!(broker.events(EVENTS)[3..6], swallowed[swallowed.len() - 3..]);
}

#[test]
fn a_full_disk_stops_nothing_and_what_it_costs_is_counted() {
    let (home, mut broker) = (Home::new(), Mosquitto::start(""));
    drop(home.blink(&[]));
    // No file may grow past one block.
    let on_a_full_disk = |source: &[&str], url: &str| {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            "trap '' XFSZ; ulimit -f 1; exec \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_jhalak"),
            "run",
            "--json",
        ]);
        command
            .args(source)
            .args(["--state-dir", ".", "--mqtt", url, "--models"])
            .arg(&*MODELS)
            .current_dir(home.path(""));
        Running::from(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    };
    let mut jhalak = on_a_full_disk(&[&sample("cat")], &broker.url());
    jhalak.log.until("cannot write the outbox");
    assert_eq!(jhalak.events(), broker.events(EVENTS));

    broker.stop();
    let mut jhalak = on_a_full_disk(&["blink.y4m", "--loop"], &broker.url());
    jhalak.out.until("caption");
    assert_eq!(jhalak.end(Signal::SIGTERM), Some(0));
    jhalak.log.until(&format!("{} of them are lost", jhalak.out.all().len()));
}
