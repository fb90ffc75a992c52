//! Serial, against real pseudo-terminals and the example receiver.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use jhalak::event::{Body, State};
use jhalak::pipeline::Stamper;
use jhalak::sink::typeset::{self, Glyph, Typesetter};
use jhalak::sink::{Failure, Serial, Sink};
use nix::sys::signal::Signal;

use crate::broker::Mosquitto;
use crate::cable::Cable;
use crate::running::{PATIENCE, Running, eventually};
use crate::support::*;

#[test]
fn stdout_serial_and_mqtt_carry_the_same_captions() {
    let (home, broker, mut cable) = (Home::new(), Mosquitto::start(""), Cable::new());
    home.film("film.mp4", 25, &[("astronaut", 2), ("cat", 2), ("coffee", 2)]);
    let args = ["run", "film.mp4", "--json", "--name", "दुकान 1", "--serial", &cable.path, "--mqtt", &broker.url()];
    let printed = events(&home.jhalak(&args));
    assert_each_contains(&said(&printed), &["person", "cat", "cup"]);
    assert_eq!(broker.events("jhalak/दुकान 1/events"), printed);
    let captions = printed.iter().filter(|event| event["type"] == "caption");
    let lines: String =
        captions.flat_map(|e| ["en", "hi"].map(|key| format!("{}\r\n", e[key].as_str().unwrap()))).collect();
    assert_eq!(String::from_utf8(cable.received()).unwrap(), lines);
}

#[test]
fn serial_json_carries_every_event() {
    let (home, mut cable) = (Home::new(), Cable::new());
    let printed =
        events(&home.jhalak(&["run", &sample("cat"), "--json", "--serial", &cable.path, "--serial-format", "json"]));
    assert_eq!(printed.len(), 2);
    assert_eq!(json_lines(cable.received()), printed);
}

#[test]
fn a_stalled_serial_reader_gets_every_byte_once_when_it_resumes() {
    let mut cable = Cable::new();
    let options = run_config(&["--serial", &cable.path, "--serial-format", "json"]).serial;
    let mut serial = Serial::open(&options, false, &Default::default()).unwrap().unwrap();
    let mut stamper = Stamper::new("door", None, jiff::Timestamp::now).unwrap();
    let moment = stamper.moment(Duration::ZERO..Duration::ZERO);
    let mut events = (0..10_000).map(|_| stamper.stamp(&moment, Body::Status { state: State::Ok }, vec![]).unwrap());
    let mut is_stuck = |event: &_| loop {
        match serial.send(event) {
            Err(Failure::Unfinished) => {}
            outcome => break outcome.is_err(),
        }
    };
    let stuck = events.find(&mut is_stuck).unwrap();
    let before = cable.received();
    assert!(!is_stuck(&stuck));
    let lines = json_lines([before, cable.received()].concat());
    assert!(lines.iter().map(|event| event["seq"].as_u64().unwrap()).eq(1..=stuck.seq));
}

#[test]
fn a_stalled_reader_and_a_dead_broker_hold_up_neither_stdout_nor_a_stop() {
    let (home, broker, cable) = (Home::new(), Mosquitto::start(""), Cable::new());
    broker.signal(Signal::SIGSTOP);
    let flags = ["--serial", &cable.path, "--serial-format", "json", "--mqtt", &broker.url()];
    let mut jhalak = home.blink(&flags);
    jhalak.log.until("nothing is reading it");
    let stalled_at = jhalak.out.json("")["seq"].as_u64().unwrap();
    // More than the terminal could have held, so most of them came after it stalled.
    jhalak.out.until(&format!("\"seq\":{},", stalled_at + 400));
    assert_eq!(jhalak.end(Signal::SIGTERM), Some(0));
    assert!(jhalak.log.until("did not reach the MQTT broker").contains("in the outbox"));
}

#[test]
fn a_board_that_restarts_on_opening_and_holds_64_bytes_loses_nothing() {
    const RESTART: Duration = Duration::from_secs(2);
    let (home, mut cable) = (Home::new(), Cable::new());
    let flags = ["--serial", &cable.path, "--serial-format", "json", "--serial-settle", "2", "--serial-pace", "0.05"];
    let (began, mut jhalak) = (Instant::now(), home.run(&[&[&*sample("cat")], &flags[..]].concat()));
    let (mut kept, mut drained_at) = (Vec::new(), began);
    while kept.iter().filter(|&&byte| byte == b'\n').count() < 2 {
        std::thread::sleep(Duration::from_millis(50));
        // On a busy machine this reader may miss its turn, which a real board does not.
        let turns = drained_at.elapsed().as_millis() as usize / 50;
        drained_at = Instant::now();
        let arrived = cable.arrived(0);
        assert!(arrived.len() <= 64 * turns && (arrived.is_empty() || began.elapsed() > RESTART), "{}", arrived.len());
        assert!(began.elapsed() < PATIENCE);
        kept.extend(arrived);
    }
    assert_eq!(json_lines(kept), jhalak.events());
}

#[test]
fn a_port_that_is_late_and_then_replugged_is_opened_again_and_takes_requests() {
    let home = Home::new();
    let mut jhalak = home.watch("cat", &["--serial", "port", "--wait"]);
    jhalak.log.until("cannot reach the serial port");
    for _ in 0..2 {
        let mut cable = Cable::new();
        std::fs::remove_file(home.path("port")).ok();
        symlink(&cable.path, home.path("port")).unwrap();
        jhalak.log.until("is back");
        cable.master.write_all(b"booting\r\ntranslate Gate 12 is open.\r\ndescribe\r\n").unwrap();
        let mut heard = Vec::new();
        eventually(|| {
            heard.extend(cable.received());
            let text = String::from_utf8_lossy(&heard);
            text.split_once("Gate 12 is open.\r\n")
                .filter(|(_, rest)| rest.contains("12") && rest.contains("बिल्ली"))
                .map(drop)
        });
        drop(cable);
        jhalak.log.until("cannot reach the serial port");
    }
}

#[test]
fn the_c_receiver_shows_captions_asks_for_more_and_blanks_when_we_die() {
    let (home, cable) = (Home::new(), Cable::new());
    let flags =
        ["-std=c99", "-D_POSIX_C_SOURCE=200809L", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"];
    let mut compiler = Command::new("cc");
    assert!(
        compiler
            .args(flags)
            .arg(repository("examples/receiver.c"))
            .arg("-o")
            .arg(home.path("receiver"))
            .status()
            .unwrap()
            .success()
    );
    let flags =
        ["--serial", &cable.path, "--serial-format", "framed", "--serial-width", "128", "--serial-page-time", "0.2"];
    let mut jhalak = home.watch("cat", &flags);
    let caption = jhalak.out.json("caption");

    let long = "The museum is closed on Monday. Please keep your ticket with you. Do not touch the paintings. The library is upstairs. The garden is open. Thank you.";
    let mut command = Command::new(home.path("receiver"));
    let mut receiver = Running::from(
        command.args([long, ""]).stdin(cable.master).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(),
    );
    let hindi = caption["hi"].as_str().unwrap();
    for line in [
        "O cat",
        "M caption",
        &format!("E {}", caption["en"].as_str().unwrap()),
        &format!("H {hindi}"),
        "M translation",
    ] {
        receiver.out.until(line);
    }
    let translated = receiver.out.until("H ");
    assert_eq!(format!("{}\n", &translated[2..]), stdout(&home.jhalak(&["translate", long, "--tags", "cat"])));
    assert!(translated.len() > 240, "it should need two frames");

    receiver.out.until("M caption");
    receiver.out.until("page 1 of 1");
    let drawn: Vec<_> = (0..64).map(|_| receiver.out.until("")).collect();
    let page = &Typesetter { width_px: 128, size_px: 18.0 }.pages(hindi, 64)[0];
    let bits: String = page.bytes.iter().map(|byte| format!("{byte:08b}")).collect();
    assert_eq!(drawn.concat(), bits.replace('0', ".").replace('1', "#"));
    receiver.out.until("heartbeat");
    jhalak.end(Signal::SIGKILL);
    receiver.out.until("blank");
}

#[test]
fn a_display_is_cleared_when_the_wanted_objects_leave() {
    let (home, mut cable) = (Home::new(), Cable::new());
    home.film("film.y4m", 8, &[("cat", 2), ("coffee", 4)]);
    let printed = events(&home.jhalak(&["run", "film.y4m", "--json", "--only", "cat", "--serial", &cable.path]));
    let [english, hindi] = ["en", "hi"].map(|key| printed[1][key].as_str().unwrap());
    assert_eq!(String::from_utf8(cable.received()).unwrap(), format!("{english}\r\n{hindi}\r\n\r\n\r\n"));
}

#[test]
fn long_text_is_paged_to_its_end() {
    let (home, mut cable) = (Home::new(), Cable::new());
    let flags =
        ["--serial-format", "framed", "--serial-width", "56", "--serial-height", "27", "--serial-page-time", "0"];
    let printed =
        events(&home.jhalak(&[&["run", &sample("cat"), "--json", "--serial", &cable.path], &flags[..]].concat()));
    let frames = cable.received();
    let frames = frames.split(|&byte| byte == 0).filter_map(jhalak::sink::framing::Frame::read);
    let mut sent: Vec<_> = frames.filter(|frame| frame.kind == b'B').map(|frame| frame.payload[8..].to_vec()).collect();
    let pages = Typesetter { width_px: 56, size_px: 18.0 }.pages(printed[1]["hi"].as_str().unwrap(), 27);
    sent.truncate(pages.len());
    assert!(pages.len() > 1 && sent.iter().eq(pages.iter().map(|page| &page.bytes)));
}

#[test]
fn a_printer_gets_only_whole_raster_commands() {
    let (home, mut cable) = (Home::new(), Cable::new());
    events(&home.jhalak(&["run", &sample("cat"), "--json", "--serial", &cable.path, "--serial-format", "escpos"]));
    let bytes = cable.received();
    let (mut rest, mut inked_bands) = (bytes.strip_prefix(b"\x1b@").unwrap(), 0);
    while let [0x1d, b'v', b'0', 0, 48, 0, rows, 0, tail @ ..] = rest {
        let picture;
        (picture, rest) = tail.split_at(48 * usize::from(*rows));
        inked_bands += usize::from(picture.iter().any(|&byte| byte != 0));
    }
    assert_eq!((rest, inked_bands >= 4), (&b"\x1bd\x03"[..], true));
}

const HARD_WORDS: [&str; 4] = ["किताब क्षत्रिय कुर्सी", "सुमन खड़ा है। ट्ठू र्द्धिं ऊँचाई", "A12 गेट ₹1,500", "Office, AVA."];

#[test]
fn glyphs_and_their_places_match_harfbuzz() {
    for text in HARD_WORDS {
        let script = if text.is_ascii() { "--script=Latn" } else { "--script=Deva" };
        let arguments = [&repository("assets/font.ttf"), text, script, "--no-glyph-names", "--output-format=json"];
        let output = Command::new("hb-shape").args(arguments).output().expect("hb-shape is installed by scripts/test");
        let (mut expected, mut pen) = (Vec::new(), 0);
        for glyph in json_lines(stdout(&output))[0].as_array().unwrap() {
            let [id, x, y, advance] = ["g", "dx", "dy", "ax"].map(|key| glyph[key].as_i64().unwrap() as i32);
            assert_ne!(id, 0, "the font lacks a letter of {text}");
            expected.push(Glyph { id: id as u32, x: pen + x, y });
            pen += advance;
        }
        assert_eq!(typeset::shape(text), (expected, pen), "{text}");
    }
}

#[test]
fn bitmaps_match_harfbuzzs_drawing_with_no_mark_clipped() {
    let cropped = |ink: Vec<(i32, i32)>| {
        let (left, top) = (ink.iter().map(|dot| dot.0).min().unwrap(), ink.iter().map(|dot| dot.1).min().unwrap());
        ink.into_iter().map(|(x, y)| (x - left, y - top)).collect::<std::collections::HashSet<_>>()
    };
    for text in &HARD_WORDS[..2] {
        let arguments = [&repository("assets/font.ttf"), *text, "--font-size=64", "--margin=64", "--output-format=png"];
        let theirs = image::load_from_memory(&Command::new("hb-view").args(arguments).output().unwrap().stdout)
            .unwrap()
            .into_luma8();
        let theirs = cropped(
            theirs.enumerate_pixels().filter(|dot| dot.2[0] < 128).map(|(x, y, _)| (x as i32, y as i32)).collect(),
        );
        let [line] = &Typesetter { width_px: 832, size_px: 64.0 }.lines(text)[..] else { panic!("it fits a line") };
        let ink = (0..8 * line.bytes.len()).filter(|bit| line.bytes[bit / 8] & 0x80 >> (bit % 8) != 0);
        let ours = cropped(ink.map(|bit| (bit as i32 % 832, bit as i32 / 832)).collect());
        // Hinting moves a stroke by a pixel or two.
        for (dots, others) in [(&ours, &theirs), (&theirs, &ours)] {
            let has_a_match =
                |&(x, y): &(i32, i32)| (0..49).any(|near| others.contains(&(x + near % 7 - 3, y + near / 7 - 3)));
            assert!(dots.iter().all(has_a_match), "{text}");
        }
    }
}
