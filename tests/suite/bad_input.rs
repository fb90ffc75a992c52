//! Each fault gives one line that names the cause and the way out.

use std::fs;

use crate::support::*;

#[test]
fn unusable_files_are_refused_by_run_and_describe() {
    let home = Home::new();
    home.film("whole.mp4", 10, &[("cat", 1)]);
    home.ffmpeg(&["-i", &sample("cat"), "whole.png"]);
    image::GrayImage::new(20_000, 1).save(home.path("wide.png")).unwrap();
    home.write("empty.mp4", "");
    home.write("notes.txt", "Not a picture.\n".repeat(400));
    home.write("noise.bin", (0..5000u32).map(|i| (i * i % 251) as u8).collect::<Vec<_>>());
    home.write("cut.jpg", &fs::read(sample("cat")).unwrap()[..20_000]);
    home.write("cut.png", &home.read("whole.png")[..20_000]);
    home.write("cut.mp4", &home.read("whole.mp4")[..3000]);
    home.write("huge.y4m", "YUV4MPEG2 W99999999999 H99999999999 F30:1\nFRAME\n");
    home.write("deep.y4m", "YUV4MPEG2 W64 H64 F30:1 C420p10\nFRAME\n");
    home.write("timeless.y4m", "YUV4MPEG2 W64 H64 F0:0\nFRAME\n");
    home.write("frameless.y4m", "YUV4MPEG2 W64 H64 F30:1\n");
    let cases = [
        ("absent.mp4", "no such file; check the path"),
        (".", "folder"),
        ("empty.mp4", "empty"),
        ("notes.txt", "give a photo"),
        ("noise.bin", "not a video"),
        ("cut.jpg", "cut short"),
        ("cut.png", "cut short"),
        ("cut.mp4", "cut short"),
        ("wide.png", "16384 px a side"),
        ("huge.y4m", "64 megapixels"),
        ("deep.y4m", "yuv420p"),
        ("timeless.y4m", "frame rate"),
        ("frameless.y4m", "no frames"),
    ];
    for (name, cause) in cases {
        for command in ["run", "describe"] {
            let output = home.jhalak(&[command, name]);
            assert_refused(&output, &[name, cause]);
            assert!(output.stdout.is_empty(), "{command} {name}");
        }
    }
}

#[test]
fn unusable_devices_pipes_and_streams_are_refused() {
    let home = Home::new();
    assert_refused(&home.jhalak(&["run", "/dev/video987"]), &["/dev/video987", "no such camera"]);
    assert_refused(&home.jhalak(&["run", "/dev/null"]), &["not a V4L2 camera"]);
    assert_refused(&home.pipe(&["run", "-"], b""), &["standard input", "empty"]);
    assert_refused(&home.pipe(&["run", "-"], b"hello"), &["neither Y4M nor MJPEG", "ffmpeg"]);
    assert_refused(
        &home.jhalak(&["run", &sample("cat"), "--serial", "/dev/ttyAbsent"]),
        &["/dev/ttyAbsent", "dialout"],
    );
    let output = home.jhalak(&["run", &format!("rtsp://admin:secret@127.0.0.1:{}/door", free_port())]);
    assert_refused(&output, &["rtsp://127.0.0.1", "check its address"]);
    assert!(!String::from_utf8_lossy(&output.stderr).contains("secret"));
}

#[test]
fn a_video_without_ffmpeg_names_the_package() {
    let home = Home::new();
    home.film("film.mp4", 10, &[("cat", 1)]);
    assert_refused(&home.bare(&["run", "film.mp4"]).env("PATH", "").output().unwrap(), &["apt install ffmpeg"]);
}

#[test]
fn damaged_model_files_are_refused() {
    let home = Home::new();
    let sound = fs::read(MODELS.join("detector.safetensors")).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    let another = fs::read(repository("tests/fixtures/vita.safetensors")).unwrap();
    for (bytes, cause) in
        [(&flipped[..], "checksum"), (&sound[..99_999], "cut short"), (&[], "cut short"), (&another, "not detr")]
    {
        home.write("detector.safetensors", bytes);
        let output = home.bare(&["describe", &sample("cat"), "--models", "."]).output().unwrap();
        assert_refused(&output, &["detector.safetensors", cause, "jhalak models pull --models ."]);
    }
    assert_refused(&home.jhalak(&["translate", "a dog", "--translator", "."]), &["translator.safetensors", "missing"]);
    assert_refused(&home.jhalak(&["translate", "a dog", "--translator", "typo"]), &["typo", "does not exist"]);
}

#[test]
fn a_first_run_without_a_network_names_the_command_that_pulls() {
    let home = Home::new();
    let mut command = home.bare(&["describe", &sample("cat")]);
    let output = command.env("HF_ENDPOINT", format!("http://127.0.0.1:{}", free_port())).output().unwrap();
    assert_refused(&output, &["cannot download facebook/detr-resnet-50", "jhalak models pull"]);
}

#[test]
fn a_wrong_call_exits_with_2() {
    let home = Home::new();
    for flags in
        [["--name", "a/#"], ["--mqtt", "http://127.0.0.1"], ["--fps", "0"], ["--threads", "0"], ["--loop", "--json"]]
    {
        let output = home.jhalak(&[&["run", "-"], &flags[..]].concat());
        assert_eq!(output.status.code(), Some(2), "{flags:?}");
    }
}
