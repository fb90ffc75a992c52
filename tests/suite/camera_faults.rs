//! Sources that fail, on a simulated clock where the test would otherwise wait.

use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use jhalak::clock::Clock;
use jhalak::config::{ModelConfig, ModelOptions};
use jhalak::desk::Desk;
use jhalak::event::Event;
use jhalak::pipeline::{self, Feed, Models, Outputs, Overflow, Run, Stamper};
use jhalak::sink::{Failure, Mqtt, Serial, Sink};
use jhalak::source::{Encoding, Frame, Source};
use jiff::Timestamp;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::broker::Mosquitto;
use crate::cable::Cable;
use crate::running::eventually;
use crate::support::*;

static LOADED: LazyLock<Arc<Models>> = LazyLock::new(|| {
    let config = ModelConfig { folder: Some(MODELS.clone()), ..ModelOptions::default().resolve().unwrap() };
    Arc::new(Models::load(&config).unwrap())
});

#[derive(Default)]
struct SimulatedClock(Mutex<Duration>);

impl Clock for SimulatedClock {
    fn elapsed(&self) -> Duration {
        *self.0.lock().unwrap()
    }

    fn sleep(&self, time: Duration) {
        *self.0.lock().unwrap() += time;
    }
}

/// Gives each picture in turn, and is then unplugged.
struct Camera {
    pictures: Vec<Vec<u8>>,
    interval: Duration,
    shown: u32,
    /// Has an owner for each camera that is open.
    _handle: Arc<()>,
}

impl Source for Camera {
    fn next_frame(&mut self) -> anyhow::Result<Option<Frame<'_>>> {
        let Some(data) = self.pictures.get(self.shown as usize) else { anyhow::bail!("unplugged") };
        self.shown += 1;
        Ok(Some(Frame {
            time: self.interval * (self.shown - 1),
            data,
            encoding: Encoding::Compressed(image::ImageFormat::Jpeg),
        }))
    }
}

struct Recorder(flume::Sender<String>);

impl Sink for Recorder {
    fn kind(&self) -> &'static str {
        "recorder"
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        self.0.send(event.to_json()).map_err(|error| Failure::Final(error.into()))
    }
}

fn jpeg(name: &str, width: u32, height: u32) -> Vec<u8> {
    let (picture, mut file) = (image::open(sample(name)).unwrap().thumbnail_exact(width, height), Vec::new());
    picture.write_with_encoder(image::codecs::jpeg::JpegEncoder::new(&mut file)).unwrap();
    file
}

fn record(feed: Feed, flags: &[&str], wall_clock: fn() -> Timestamp, desk: Arc<Desk>) -> Vec<Value> {
    let (home, config, (sender, recorded)) = (Home::new(), run_config(flags), flume::unbounded());
    let mqtt = Mqtt::start(&config.mqtt, "door", &home.path(""), &desk).unwrap();
    let mut sinks: Vec<Box<dyn Sink>> = vec![Box::new(Recorder(sender))];
    sinks.extend(Serial::open(&config.serial, false, &desk).unwrap().map(|serial| Box::new(serial) as _));
    let (models, stamper) = (Arc::clone(&LOADED), Stamper::new("door", None, wall_clock).unwrap());
    let (interests, outputs) = (config.interests, Outputs { mqtt, sinks });
    pipeline::run(Run { feed, models, interests, outputs, stamper, overflow: Overflow::Wait, desk }).ok();
    recorded.drain().flat_map(json_lines).collect()
}

/// Each opening gives the next list of pictures; an empty list is a camera that is not there. Then we are stopped.
fn replugged(mut openings: impl Iterator<Item = Vec<Vec<u8>>> + Send + 'static) -> (Vec<Value>, Duration) {
    let (desk, clock, handle) = (Arc::new(Desk::default()), Arc::new(SimulatedClock::default()), Arc::new(()));
    let stop = desk.stop.clone();
    let mut open = move || -> anyhow::Result<Box<dyn Source>> {
        assert_eq!(Arc::strong_count(&handle), 1, "the last camera is still open");
        let pictures = openings.next().unwrap_or_else(|| {
            stop.request();
            Vec::new()
        });
        anyhow::ensure!(!pictures.is_empty(), "absent");
        Ok(Box::new(Camera { pictures, interval: Duration::from_millis(125), shown: 0, _handle: Arc::clone(&handle) }))
    };
    let feed = Feed { name: "the camera".into(), opened: open(), reopen: Some(Box::new(open)), clock: clock.clone() };
    (record(feed, &[], Timestamp::now, desk), clock.elapsed())
}

#[test]
fn empty_and_torn_frames_are_skipped_and_a_camera_may_return_at_another_size() {
    let cat = jpeg("cat", 640, 480);
    let faulty = vec![vec![], cat.clone(), vec![], cat[..cat.len() / 2].to_vec(), cat];
    let (events, _) = replugged([faulty, vec![], vec![], vec![jpeg("astronaut", 300, 400); 16]].into_iter());
    assert_each_contains(&said(&events), &["ok", "cat", "camera_lost", "ok", "person", "camera_lost"]);
    assert!(events.iter().any(|event| event["warnings"][0] == "unplugged"));
}

#[test]
fn a_hundred_unpluggings_leave_nothing_open_and_no_clip_spans_a_gap() {
    let strips = [jpeg("coffee", 384, 16), jpeg("cat", 16, 384)];
    let (events, _) = replugged((0..100).map(move |cycle| vec![strips[cycle % 2].clone(); 16]));
    assert_eq!(said(&events).iter().filter(|&&said| said == "camera_lost").count(), 100);
    let span = |event: &Value| ["start_s", "end_s"].map(|key| event[key].as_f64().unwrap());
    assert!(events.iter().all(|event| span(event)[1] - span(event)[0] <= 2.001));
    assert!(events.is_sorted_by(|a, b| a["id"] == b["id"] || span(a)[1] <= span(b)[0]));
}

#[test]
fn a_camera_that_stays_away_or_flickers_is_announced_once_and_tried_every_few_seconds() {
    let (events, waited) = replugged([vec![], vec![jpeg("cat", 384, 16)]].into_iter().cycle().take(1000));
    assert_eq!(said(&events), ["camera_lost"]);
    assert!((4000..8000).contains(&waited.as_secs()), "{waited:?}");
}

#[test]
fn a_camera_that_gives_only_corrupt_frames_is_reopened() {
    let (events, _) = replugged([vec![vec![]; 1000], vec![jpeg("cat", 320, 240); 16]].into_iter());
    assert_each_contains(&said(&events), &["camera_lost", "ok", "cat", "camera_lost"]);
    assert!(events[0]["warnings"][0].as_str().unwrap().contains("damaged"));
}

#[test]
fn a_wall_clock_that_starts_in_1970_and_jumps_changes_no_cooldown_id_or_order() {
    static READINGS: AtomicUsize = AtomicUsize::new(0);
    static NOW_S: AtomicI64 = AtomicI64::new(0);
    let jumping = || {
        let jump_s = [0, 1_800_000_000, -3600, 86_400, -1_800_000_000][READINGS.fetch_add(1, Ordering::Relaxed) % 5];
        Timestamp::from_second(NOW_S.fetch_add(jump_s, Ordering::Relaxed) + jump_s).unwrap()
    };
    let (broker, mut cable) = (Mosquitto::start(""), Cable::new());
    let watch = |flags: &[&str], wall_clock| {
        // Still lifes, whose changes do not override a cooldown.
        let pictures = ["coffee", "rocket", "coffee", "rocket", "rocket", "rocket", "rocket"]
            .map(|name| vec![jpeg(name, 320, 240); 16]);
        let camera = Camera {
            pictures: pictures.concat(),
            interval: Duration::from_millis(125),
            shown: 0,
            _handle: Arc::new(()),
        };
        let feed = Feed {
            name: "the camera".into(),
            opened: Ok(Box::new(camera)),
            reopen: None,
            clock: Arc::new(SimulatedClock::default()),
        };
        record(feed, &[&["--cooldown", "9"], flags].concat(), wall_clock, Arc::default())
    };
    let steady = watch(&[], Timestamp::now);
    let jumped = watch(&["--mqtt", &broker.url(), "--serial", &cable.path, "--serial-format", "json"], jumping);
    assert_eq!((&broker.events("jhalak/door/events"), &json_lines(cable.received())), (&jumped, &jumped));
    assert!(
        jumped[0]["time"].as_str().unwrap().starts_with("1970")
            && !jumped.iter().map(|e| e["time"].as_str()).is_sorted()
    );

    let timeless = |events: &[Value]| {
        let clip = |event: &Value| event["id"].as_str().unwrap().split_once('-').unwrap().1.to_owned();
        events.iter().map(|e| (clip(e), ["seq", "type", "en", "end_s"].map(|key| e[key].clone()))).collect::<Vec<_>>()
    };
    assert_eq!(timeless(&jumped), timeless(&steady));
    // What the cooldown held back is said when it ends, though the scene has gone still.
    let captioned_at: Vec<_> = steady.iter().filter(|e| e["type"] == "caption").map(|e| e["end_s"].clone()).collect();
    assert_eq!(captioned_at, [2.0, 12.0]);
}

#[test]
fn a_command_is_restarted_when_it_dies_or_stalls_and_ends_when_we_do() {
    let home = Home::new();
    home.film("cat.mjpeg", 1, &[("cat", 1)]);
    let script = "echo $$ >pid; echo >>runs; for frame in $(seq 25); do cat cat.mjpeg; sleep 0.1; done; \
        [ $(wc -l <runs) -gt 1 ] && sleep 600; echo rtsp://admin:secret@camera/ has no cameras >&2; exit 3";
    let mut jhalak = home.run(&["--command", script]);
    for cause in ["(input: has no cameras)", "no frame came"] {
        jhalak.out.until("A cat");
        assert!(jhalak.out.until("camera_lost").contains(cause));
    }
    eventually(|| (home.read("runs").len() == 3).then_some(()));
    assert_eq!(jhalak.end(Signal::SIGTERM), Some(0));
    assert!(!std::path::Path::new(&format!("/proc/{}", String::from_utf8(home.read("pid")).unwrap().trim())).exists());
}

#[test]
fn a_stream_or_camera_that_is_not_there_yet_is_waited_for_if_asked() {
    let (home, server) = (Home::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let mut jhalak = home.run(&[&format!("rtsp://admin:secret@{}/door", server.local_addr().unwrap()), "--wait"]);
    // Each attempt is hung up on.
    assert_eq!(server.incoming().take(3).count(), 3);
    jhalak.end(Signal::SIGTERM);
    assert_eq!(said(&jhalak.events()), ["camera_lost"]);
    assert!(![jhalak.out.all(), jhalak.log.all()].concat().concat().contains("secret"));
    home.run(&["/dev/v4l/by-id/absent", "--wait"]).out.until("no such camera");
}
