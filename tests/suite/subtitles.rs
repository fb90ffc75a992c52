//! Subtitles, read back by ffmpeg.

use std::time::Duration;

use jhalak::event::Body;
use jhalak::pipeline::Stamper;
use jhalak::sink::{Ending, Languages, Sink, Subtitles};

use crate::support::*;

/// Each cue's start, end and text, as ffmpeg writes them in ASS.
fn cues(home: &Home, name: &str) -> Vec<[String; 3]> {
    home.ffmpeg(&["-i", name, "read.ass"]);
    let cue = |line: &str| {
        let fields: Vec<_> = line.strip_prefix("Dialogue: ")?.splitn(10, ',').collect();
        Some([1, 2, 9].map(|index| fields[index].to_owned()))
    };
    String::from_utf8(home.read("read.ass")).unwrap().lines().filter_map(cue).collect()
}

#[test]
fn both_formats_give_the_same_cues_which_last_until_the_view_changes() {
    let home = Home::new();
    home.film("film.mp4", 25, &[("cat", 6), ("black", 2), ("coffee", 3)]);
    for (name, language, keys) in
        [("a.vtt", "both", &["hi", "en"][..]), ("a.SRT", "both", &["hi", "en"]), ("b.srt", "hi", &["hi"])]
    {
        let printed =
            events(&home.jhalak(&["run", "film.mp4", "--json", "--subtitles", name, "--subtitle-language", language]));
        let text = |subject: &str| {
            let caption =
                printed.iter().find(|event| event["en"].as_str().is_some_and(|en| en.contains(subject))).unwrap();
            keys.iter().map(|key| caption[key].as_str().unwrap()).collect::<Vec<_>>().join("\\N")
        };
        assert_eq!(
            cues(&home, name),
            [["0:00:00.00", "0:00:06.00", &text("cat")], ["0:00:08.00", "0:00:11.00", &text("cup")]]
        );
    }
}

#[test]
fn markup_stays_text_and_a_detailed_caption_replaces_the_quick_one() {
    let (home, mut stamper) = (Home::new(), Stamper::new("door", None, jiff::Timestamp::now).unwrap());
    let moment = stamper.moment(Duration::from_secs(3600)..Duration::from_secs(3602));
    for (name, expected) in [("a.vtt", "<i>A</i> & B --> 1"), ("a.srt", "‹i›A‹/i› & B --› 1")] {
        let hidden = indicatif::ProgressBar::hidden();
        let mut subtitles = Subtitles::create(&home.path(name), Languages::En, hidden, &Default::default()).unwrap();
        for english in ["Quick.", "<i>A</i> & B -->\n\n1"] {
            let (hi, objects, roles) = Default::default();
            let body = Body::Caption { captioner: "r3", en: english.into(), hi, confidence: 1.0, objects, roles };
            subtitles.send(&stamper.stamp(&moment, body, vec![]).unwrap()).unwrap();
        }
        subtitles.finish(Ending { watched: Duration::from_secs(3605), is_whole: true }).unwrap();
        assert_eq!(cues(&home, name), [["1:00:00.00", "1:00:05.00", expected]]);
    }
}

#[test]
fn a_failed_run_leaves_earlier_subtitles_alone() {
    let home = Home::new();
    home.write("a.srt", "kept");
    home.write("frameless.y4m", "YUV4MPEG2 W64 H64 F30:1\n");
    assert_refused(&home.jhalak(&["run", "frameless.y4m", "--subtitles", "a.srt"]), &["no frames"]);
    home.film("film.y4m", 8, &[("cat", 4)]);
    home.write("film.y4m", &home.read("film.y4m")[..5_000_000]);
    assert_eq!(home.jhalak(&["run", "film.y4m", "--subtitles", "a.srt"]).status.code(), Some(1));
    assert_eq!(cues(&home, "a.partial.srt").len(), 1);
    assert_eq!(home.read("a.srt"), b"kept");
    assert_refused(
        &home.jhalak(&["run", &sample("cat"), "--subtitles", "absent/a.srt"]),
        &["cannot write absent/a.srt"],
    );
    assert_eq!(home.jhalak(&["run", &sample("cat"), "--subtitles", "a.txt"]).status.code(), Some(2));
}
