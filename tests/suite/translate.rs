//! `jhalak translate`, with the shipped weights.

use crate::support::*;

const WALKING: &str = "कमरे में एक व्यक्ति चल रहा है।";

#[test]
fn a_caption_is_translated_with_no_detector_and_no_network() {
    let output = Home::new().bare(&["translate", "A person is walking in a room."]).output().unwrap();
    assert_eq!(stdout(&output), format!("{WALKING}\n"));
}

#[test]
fn lines_as_people_save_them_give_one_line_each() {
    let input = "\u{feff}A person is walking in a room.\r\n\r\n  A PERSON IS  WALKING IN A ROOM. \r\nयह TV है।\r\n????";
    let output = Home::new().pipe(&["translate"], input.as_bytes());
    assert_eq!(stdout(&output), format!("{WALKING}\n\n{WALKING}\nयह TV है।\n????\n"));
}

#[test]
fn tags_fill_in_a_masked_word() {
    let input = r#"{"en": "a <mask> in a field", "tags": ["elephant", "elephant"]}
        {"en": "a <mask> in a field", "tags": ["giraffe"]}
        {"en": "a <mask> in a field"}"#;
    let replies = events(&Home::new().pipe(&["translate", "--jsonl", "--tags", "horse"], input.as_bytes()));
    assert_each_contains(
        &replies.iter().map(|r| r["hi"].as_str().unwrap()).collect::<Vec<_>>(),
        &["हाथी", "जिराफ", "घोड़"],
    );
    assert_eq!((&replies[0]["en"], &replies[0]["warnings"]), (&"a <mask> in a field".into(), &serde_json::json!([])));
}

#[test]
fn text_after_two_hashes_is_translated_like_any_other() {
    assert_eq!(stdout(&Home::new().jhalak(&["translate", "a dog ## a red car"])), "एक कुत्ता ## एक लाल कार\n");
}

#[test]
fn every_sentence_of_a_long_text_is_translated_and_an_endless_one_is_flagged() {
    let home = Home::new();
    let output = home.jhalak(&["translate", &"A person is walking in a room. ".repeat(40)]);
    assert_eq!(stdout(&output).matches(WALKING).count(), 40);
    let line = format!(r#"{{"en": "{}"}}"#, "a man and ".repeat(60));
    assert!(
        events(&home.pipe(&["translate", "--jsonl"], line.as_bytes()))[0]["warnings"].to_string().contains("in parts")
    );
}

#[test]
fn a_bad_line_is_named_after_the_good_ones_are_answered() {
    let home = Home::new();
    let cases: [(&[&str], Vec<u8>, &str); 4] = [
        (&["translate"], vec![b'a'; 16_385], "16384 bytes"),
        (&["translate"], vec![b'a'; 10_000_000], "16384 bytes"),
        (&["translate"], b"caf\xe9".to_vec(), "UTF-8"),
        (&["translate", "--jsonl"], br#"{"text": "a dog"}"#.to_vec(), "`en`"),
    ];
    for (args, line, cause) in cases {
        let output = home.pipe(args, &[br#"{"en": "a dog"}"#, &b"\n"[..], &line].concat());
        assert_refused(&output, &["line 2", cause]);
        assert_eq!(String::from_utf8_lossy(&output.stdout).lines().count(), 1);
    }
}
