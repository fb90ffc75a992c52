//! Which way is up, where to look, and what to say.

use serde_json::Value;

use crate::support::*;

fn labels(event: &Value) -> Vec<&str> {
    event["objects"].as_array().unwrap().iter().map(|tag| tag["label"].as_str().unwrap()).collect()
}

#[test]
fn a_camera_mounted_sideways_sees_what_an_upright_one_does() {
    let home = Home::new();
    let watch = |filter: &str, flags: &[&str]| {
        home.ffmpeg(&[
            "-i",
            &sample("coffee"),
            "-vf",
            &format!("scale=600:400,{filter}"),
            "-pix_fmt",
            "yuv444p",
            "a.y4m",
        ]);
        events(&home.jhalak(&[&["run", "a.y4m", "--json"], flags].concat())).remove(1)
    };
    let (upright, turned) =
        (watch("null", &[]), watch("hflip,transpose=cclock", &["--rotate", "90", "--flip", "horizontal"]));
    let cup = |event: &Value| {
        event["objects"].as_array().unwrap().iter().find(|tag| tag["label"] == "cup").unwrap()["box"].clone()
    };
    assert!(
        (0..4).all(|edge| (cup(&upright)[edge].as_f64().unwrap() - cup(&turned)[edge].as_f64().unwrap()).abs() < 0.02)
    );
}

#[test]
fn only_wanted_objects_are_spoken_of() {
    let home = Home::new();
    home.film("film.y4m", 8, &[("astronaut", 2), ("cat", 2), ("coffee", 2), ("cat", 2)]);
    let events = events(&home.jhalak(&["run", "film.y4m", "--json", "--only", "Cat, dog"]));
    assert_each_contains(&said(&events), &["cat", "cat"]);
    assert!(events.iter().flat_map(labels).all(|label| label == "cat"));
    assert_refused(&home.jhalak(&["run", "film.y4m", "--only", "cats"]), &["--only", "cats"]);
}

#[test]
fn what_happens_outside_the_zones_is_neither_seen_nor_said() {
    let home = Home::new();
    home.film("left.y4m", 8, &[("astronaut", 8)]);
    home.film("right.y4m", 8, &[("cat", 2), ("coffee", 2), ("cat", 2), ("coffee", 2)]);
    home.ffmpeg(&["-i", "left.y4m", "-i", "right.y4m", "-filter_complex", "hstack", "both.y4m"]);
    let watch = |flags: &[&str]| events(&home.jhalak(&[&["run", "both.y4m", "--json"], flags].concat()));
    assert!(watch(&[]).iter().flat_map(labels).any(|label| label == "cup"));
    for zone in [["--watch", "0,0,0.48,1"], ["--ignore", "0.48,0,1,1"]] {
        let events = watch(&zone);
        assert_eq!(said(&events).len(), 1);
        assert!(events.len() == 2 && events.iter().flat_map(labels).all(|label| label == "person"), "{events:?}");
    }
}
