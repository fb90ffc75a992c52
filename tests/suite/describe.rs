//! `jhalak describe`, `models` and `bench`, with the shipped weights.

use crate::support::*;

#[test]
fn photos_and_clips_get_one_event_each_in_order_past_a_bad_file() {
    let home = Home::new();
    home.ffmpeg(&["-i", &sample("coffee"), "coffee.png"]);
    image::open(sample("cat")).unwrap().save(home.path("cat.webp")).unwrap();
    home.film("clip.mp4", 25, &[("black", 2), ("astronaut", 2)]);
    std::fs::rename(home.path("clip.mp4"), home.path("-a:b.mp4")).unwrap();
    let output = home.jhalak(&["describe", "--json", "coffee.png", "absent.jpg", "cat.webp", "./-a:b.mp4"]);
    assert_refused(&output, &["absent.jpg", "no such file"]);
    let events = json_lines(&output.stdout);
    assert_each_contains(&said(&events), &["cup", "cannot_see", "cat", "person"]);
    assert_eq!(events[1]["file"], "absent.jpg");
    assert!(events[1]["warnings"][0].as_str().unwrap().contains("no such file"));
}

#[test]
fn one_picture_gives_exactly_the_same_scores_every_time() {
    let coffee = sample("coffee");
    let events = events(&Home::new().jhalak(&[&["describe", "--json"], &[coffee.as_str(); 12][..]].concat()));
    assert!(events.iter().all(|event| event["objects"] == events[0]["objects"]), "{events:?}");
}

#[test]
fn dim_noise_and_a_covered_lens_get_no_caption() {
    let home = Home::new();
    home.ffmpeg(&["-f", "lavfi", "-i", "color=0x101010:s=640x480,noise=alls=25", "-frames:v", "1", "night.png"]);
    home.ffmpeg(&[
        "-f",
        "lavfi",
        "-i",
        "color=0xa03020:s=640x480,vignette,noise=alls=8",
        "-frames:v",
        "1",
        "thumb.png",
    ]);
    assert_eq!(said(&events(&home.jhalak(&["describe", "--json", "night.png", "thumb.png"]))), ["cannot_see"; 2]);
}

#[test]
fn int8_finds_what_the_float_reference_finds() {
    let found = |precision| {
        let event =
            &events(&Home::new().jhalak(&["describe", "--json", &sample("coffee"), "--precision", precision]))[0];
        let mut objects = event["objects"].as_array().unwrap().clone();
        objects.sort_by_key(|object| object["label"].to_string());
        objects
    };
    let (int8, float) = (found("int8"), found("float"));
    for objects in [&int8, &float] {
        assert_eq!(objects.iter().map(|object| &object["label"]).collect::<Vec<_>>(), ["cup", "dining table", "spoon"]);
    }
    for (a, b) in int8.iter().zip(&float) {
        assert!(
            (0..4).all(|i| (a["box"][i].as_f64().unwrap() - b["box"][i].as_f64().unwrap()).abs() < 0.03),
            "{a} {b}"
        );
    }
}

#[test]
fn readable_output_has_both_languages_and_the_objects() {
    let output = Home::new().jhalak(&["describe", &sample("cat")]);
    assert_each_contains(&stdout(&output).lines().collect::<Vec<_>>(), &["cat.jpg", "A cat", "बिल्ली", "cat (बिल्ली)"]);
}

#[test]
fn models_are_listed_with_their_terms_and_verified() {
    let home = Home::new();
    let listed = home.bare(&["models", "list"]).output().unwrap();
    let expected = ["missing", "Apache-2.0", "embedded", "non-commercial", "embedded", "non-commercial"];
    let expected = [&expected[..], &["smolvlm ", "Apache-2.0", "smolvlm-500m", "Apache-2.0"]].concat();
    assert_each_contains(&stdout(&listed).lines().collect::<Vec<_>>(), &expected);
    assert_refused(&home.bare(&["models", "verify"]).output().unwrap(), &["missing", "jhalak models pull"]);
    let verified = home.jhalak(&["models", "verify"]);
    assert!(stdout(&verified).lines().step_by(2).take(3).all(|line| line.contains(" ok ")));
}

#[test]
fn bench_reports_each_stage_and_the_memory() {
    let output = Home::new().jhalak(&["bench", "--runs", "1"]);
    let rows = ["kernels", "load", "resize", "detector", "slowfast", "r3", "translator", "whole clip", "peak memory"];
    assert_each_contains(&stdout(&output).lines().collect::<Vec<_>>(), &rows);
}
