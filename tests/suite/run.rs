//! `jhalak run`: sources, and when it speaks.

use std::io::{BufRead, BufReader};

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
fn a_dim_grey_view_is_brightened_and_one_lost_in_noise_cannot_see() {
    let home = Home::new();
    let at_night = |filters: &str| {
        let filters = format!("scale=384:384,format=gray,lut=y=val*0.15{filters}");
        home.ffmpeg(&["-i", &sample("astronaut"), "-vf", &filters, "-strict", "-1", "night.y4m"]);
        events(&home.jhalak(&["run", "night.y4m", "--json"]))
    };
    assert_each_contains(&said(&at_night("")), &["person"]);
    assert_eq!(said(&at_night(",geq='lum(X,Y)+40*random(0)'")), ["cannot_see"]);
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
