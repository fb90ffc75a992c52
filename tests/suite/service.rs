//! What systemd hears.

use std::io::Write;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::running::{PATIENCE, Running};
use crate::support::*;

#[test]
fn the_watchdog_is_fed_only_while_frames_come_and_a_stop_is_clean() {
    let home = Home::new();
    let systemd = UnixDatagram::bind(home.path("notify")).unwrap();
    let next_word = |patience| {
        let mut word = [0; 64];
        systemd.set_read_timeout(Some(patience)).unwrap();
        systemd.recv(&mut word).ok().map(|length| String::from_utf8_lossy(&word[..length]).trim().to_owned())
    };
    let mut command = home.bare(&["run", "-", "--json", "--models", MODELS.to_str().unwrap()]);
    let mut jhalak = Running::from(
        command.env("NOTIFY_SOCKET", home.path("notify")).env("WATCHDOG_USEC", "400000").spawn().unwrap(),
    );
    let (mut camera, frame) = (jhalak.child.stdin.take().unwrap(), std::fs::read(sample("cat")).unwrap());
    camera.write_all(&frame).unwrap();
    assert_eq!([PATIENCE; 2].map(|patience| next_word(patience).unwrap()), ["READY=1", "WATCHDOG=1"]);
    assert_eq!(next_word(Duration::from_secs(1)), None);
    camera.write_all(&frame).unwrap();
    assert_eq!(next_word(PATIENCE).unwrap(), "WATCHDOG=1");
    assert_eq!(jhalak.end(Signal::SIGTERM), Some(0));
    assert_eq!(next_word(PATIENCE).unwrap(), "STOPPING=1");
}
