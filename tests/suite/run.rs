//! `jhalak run`: sources, and when it speaks.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::time::Duration;

use jhalak::config::{ModelConfig, ModelOptions};
use jhalak::event::Event;
use jhalak::pipeline::{self, Models, Overflow, Stamper};
use jhalak::sink::{Failure, Sink};
use jhalak::source::{Address, Encoding, Frame, Source};
use serde_json::json;

use crate::support::*;

#[test]
fn a_still_scene_is_captioned_once_with_its_objects_first() {
    let home = Home::new();
    home.film("still.y4m", 10, &[("cat", 9)]);
    let events = events(&home.jhalak(&["run", "still.y4m", "--json", "--name", "door"]));
    let [objects, caption] = &events[..] else { panic!("{events:?}") };
    assert_eq!([&objects["type"], &caption["type"], &caption["captioner"]], ["objects", "caption", "r3"]);
    assert_eq!((&objects["id"], &objects["objects"]), (&caption["id"], &caption["objects"]));
    let facts = ["schema", "seq", "device", "start_s", "end_s", "warnings"].map(|key| &caption[key]);
    assert_eq!(json!(facts), json!([1, 2, "door", 0.0, 2.0, []]));
    assert_eq!([&caption["objects"][0]["label"], &caption["objects"][0]["label_hi"]], ["cat", "बिल्ली"]);
    assert!(caption["hi"].as_str().unwrap().contains("बिल्ली"));
    caption["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
}

#[test]
fn a_black_or_white_view_cannot_see_and_the_next_view_is_captioned_afresh() {
    let home = Home::new();
    home.film("film.y4m", 10, &[("black", 2), ("cat", 2), ("white", 2), ("gray", 2), ("cat", 2)]);
    let events = events(&home.jhalak(&["run", "film.y4m", "--json"]));
    assert_each_contains(&said(&events), &["cannot_see", "ok", "cat", "cannot_see", "ok", "cat"]);
}

#[test]
fn pipes_at_any_frame_rate_follow_the_picture_and_repeat_exactly() {
    let home = Home::new();
    for (name, rate) in [("slow.y4m", 1), ("fast.y4m", 60), ("camera.mjpeg", 5)] {
        home.film(name, rate, &[("cat", 4), ("astronaut", 4)]);
        let run = || events(&home.pipe(&["run", "-", "--json", "--fps", "5"], &home.read(name)));
        let (first, second) = (run(), run());
        let mut subjects: Vec<_> = said(&first).iter().map(|sentence| sentence.split(' ').nth(1)).collect();
        subjects.dedup();
        assert_eq!(subjects, [Some("cat"), Some("person")], "{name}");
        assert_eq!(said(&first), said(&second));
        assert!(second[0]["seq"].as_u64() > first[first.len() - 1]["seq"].as_u64());
    }
}

#[test]
fn what_came_before_a_cut_is_still_captioned() {
    let home = Home::new();
    for name in ["film.y4m", "film.mjpeg", "film.mkv"] {
        home.film(name, 10, &[("cat", 2), ("astronaut", 2)]);
        let whole = home.read(name);
        home.write(name, &whole[..whole.len() * 3 / 4]);
        let output = home.jhalak(&["run", name, "--json", "--fps", "10"]);
        assert_refused(&output, &[name, "cut short"]);
        assert!(said(&json_lines(&output.stdout))[0].contains("cat"), "{name}");
    }
}

#[test]
fn a_loop_goes_on_in_time_and_ends_when_its_reader_does() {
    let home = Home::new();
    home.film("film.y4m", 8, &[("cat", 2), ("black", 2)]);
    let mut child = home.start(&["run", "film.y4m", "--json", "--loop"]);
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().flat_map(|line| json_lines(line.unwrap()));
    let starts: Vec<_> =
        lines.filter(|event| event["type"] == "caption").take(3).map(|e| e["start_s"].clone()).collect();
    assert_eq!(starts, [0.0, 4.0, 8.0]);
    assert_refused(&child.wait_with_output().unwrap(), &["standard output"]);
}

#[test]
fn a_config_file_as_windows_saves_it_gives_options_and_flags_win() {
    let home = Home::new();
    home.write("cat.jpg", std::fs::read(sample("cat")).unwrap());
    home.write("j.toml", "\u{feff}source = 'cat.jpg'\r\njson = true\r\nname = 'shop'\r\n[models]\r\nthreads = 1\r\n");
    assert_eq!(events(&home.jhalak(&["run", "--config", "j.toml"]))[0]["device"], "shop");
    assert_eq!(events(&home.jhalak(&["run", "--config", "j.toml", "--name", "door"]))[0]["device"], "door");
    home.write("j.toml", "json = true\nnmae = 'shop'\n");
    assert_refused(&home.jhalak(&["run", "--config", "j.toml"]), &["j.toml", "line 2", "nmae"]);
}

/// Gives each picture in turn, eight to the second, and is then unplugged, which removes its device file.
struct FailingCamera {
    pictures: Vec<Vec<u8>>,
    shown: usize,
    device: std::path::PathBuf,
}

impl Source for FailingCamera {
    fn next_frame(&mut self) -> anyhow::Result<Option<Frame<'_>>> {
        let Some(data) = self.pictures.get(self.shown) else {
            std::fs::remove_file(&self.device)?;
            anyhow::bail!("unplugged");
        };
        self.shown += 1;
        let time = Duration::from_millis(125) * self.shown as u32;
        Ok(Some(Frame { time, data, encoding: Encoding::Compressed(image::ImageFormat::Jpeg) }))
    }
}

struct Recorder(flume::Sender<String>);

impl Sink for Recorder {
    fn name(&self) -> String {
        "the recorder".into()
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        self.0.send(event.to_json()).map_err(|error| Failure::Final(error.into()))
    }
}

#[test]
fn a_camera_with_bad_frames_is_captioned_and_its_loss_is_announced() {
    let good = std::fs::read(sample("cat")).unwrap();
    let pictures = vec![vec![], good.clone(), vec![], good[..good.len() / 2].to_vec(), good];
    let config = ModelConfig {
        folder: Some(MODELS.clone()),
        ..ModelOptions::default().resolve(ModelOptions::default()).unwrap()
    };
    let home = Home::new();
    let device = home.path("video0");
    std::os::unix::fs::symlink("/dev/null", &device).unwrap();
    let (address, (sender, recorded)) = (Address::Path(device.clone()), flume::unbounded());
    let outcome = pipeline::run(
        (&address, Box::new(FailingCamera { pictures, shown: 0, device })),
        Arc::new(Models::load(&config).unwrap()),
        vec![Box::new(Recorder(sender))],
        Stamper::new("door", None, jiff::Timestamp::now).unwrap(),
        Overflow::DropOldest,
    );
    assert!(format!("{:#}", outcome.unwrap_err()).contains("unplugged"));
    assert_each_contains(&said(&recorded.iter().flat_map(json_lines).collect::<Vec<_>>()), &["cat", "camera_lost"]);
}
