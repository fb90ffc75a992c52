//! Text as people save and type it, cut into sentences.

use std::cmp::Ordering;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

pub const STOPS: [char; 4] = ['.', '!', '?', '।'];
/// These may follow a sentence's stop.
pub const CLOSERS: [char; 3] = ['"', '\'', ')'];
/// Their full stop ends no sentence.
const ABBREVIATIONS: &str = "mr mrs ms dr prof smt shri rs st vs pvt dept approx govt tel ph ext opp";
/// Their full stop ends a sentence only before a capital.
const FINAL_ABBREVIATIONS: &str = "no nos a.m p.m etc ltd min max hrs km kg rd jan feb apr aug sep sept oct nov dec";
/// After one of these a lone letter is a label, not an initial.
const LABELLED: &str = "gate block wing hall counter row zone section exit coach platform tower terminal ward room";
/// These tell "Welcome to नई दिल्ली" from "Free WiFi उपलब्ध है".
const ENGLISH_GRAMMAR: [&str; 10] = ["to", "the", "is", "are", "in", "at", "of", "for", "from", "with"];

/// UTF-8 from UTF-8, or from the UTF-16 that a byte-order mark announces.
pub fn reader(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// All of a text file of at most `most_mb`.
pub fn read_file(path: &Path, most_mb: u64) -> Result<String> {
    const ADVICE: &str = "it is not Unicode text; save it as UTF-8 (from a spreadsheet, \"CSV UTF-8\")";
    let (facts, mut text) = (path.metadata()?, String::new());
    ensure!(facts.is_file() && facts.len() <= most_mb << 20, "it is not a file of at most {most_mb} MB");
    reader(File::open(path)?).read_to_string(&mut text).context(ADVICE)?;
    Ok(text)
}

/// A password or token, from `file` or else from the environment. A file's final line ending is no part of it.
pub fn secret(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    let Some(file) = file else { return Ok(std::env::var(variable).ok().filter(|secret| !secret.is_empty())) };
    let text = read_file(file, 1).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(Some(text.trim_end_matches(['\r', '\n']).into()))
}

/// The longest start of `text` that `fits` and ends on a whole syllable.
pub fn whole_syllables(text: &str, fits: impl Fn(&str) -> bool) -> &str {
    let starts = text.grapheme_indices(true).map(|(at, syllable)| &text[..at + syllable.len()]);
    starts.take_while(|start| fits(start)).last().unwrap_or_default()
}

/// Pieces that each `fit`, cut between words where possible and else between syllables. The spaces at cuts are dropped.
pub fn wrap(mut text: &str, fits: impl Fn(&str) -> bool) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some(first) = text.chars().next() {
        let words = text.match_indices(' ').map(|(at, _)| &text[..at]).chain([text]);
        let piece = words.take_while(|start| fits(start)).last().unwrap_or_else(|| whole_syllables(text, &fits));
        // Only a pile of marks that no language writes is too long to be a piece.
        let piece = if piece.is_empty() { &text[..first.len_utf8()] } else { piece };
        pieces.push(piece);
        text = text[piece.len()..].trim_start_matches(' ');
    }
    pieces
}

/// NFC, straight quotes and single spaces, with nothing invisible but the joiners that Devanagari uses.
pub fn tidy(text: &str) -> String {
    let plain = text.nfc().filter_map(|c| match c {
        '\u{feff}' | '\u{200b}' | '\u{ad}' => None,
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        c if c.is_control() => Some(' '),
        c => Some(c),
    });
    plain.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The sentences of tidied text.
pub fn sentences(text: &str) -> Vec<&str> {
    let (mut found, mut start, mut end, mut previous) = (Vec::new(), 0, 0, "");
    for word in text.split_inclusive(' ') {
        end += word.len();
        if end == text.len() || ends_a_sentence(previous, word, &text[end..]) {
            found.push(text[start..end].trim_end());
            start = end;
        }
        previous = word.trim_end();
    }
    found
}

fn ends_a_sentence(previous: &str, word: &str, rest: &str) -> bool {
    let word = word.trim_matches([' ', '"', '\'', '(', ')']);
    let Some(stem) = word.strip_suffix('.') else { return word.ends_with(STOPS) };
    let among = |list: &str, word: &str| list.split(' ').any(|listed| word.eq_ignore_ascii_case(listed));
    let letters = stem.trim_start_matches(|c: char| !c.is_alphabetic());
    if among(FINAL_ABBREVIATIONS, letters) {
        let next = rest.split(' ').next().unwrap_or_default();
        return next.starts_with(char::is_uppercase) && !next.contains(|c: char| c.is_ascii_digit());
    }
    let initials = stem.split('.').all(|part| part.len() == 1 && part.starts_with(char::is_alphabetic));
    (!initials || among(LABELLED, previous)) && !among(ABBREVIATIONS, letters)
}

pub fn has_final_stop(text: &str) -> bool {
    text.trim_end_matches(CLOSERS).ends_with(STOPS)
}

pub fn is_devanagari(c: char) -> bool {
    ('\u{900}'..='\u{97f}').contains(&c)
}

/// False for Hindi, even with Latin words in it, and for text with no letters: both pass through.
pub fn is_english(sentence: &str) -> bool {
    let words_with = |script: fn(char) -> bool| sentence.split(' ').filter(|word| word.contains(script)).count();
    let has_grammar = || sentence.split(' ').any(|word| ENGLISH_GRAMMAR.contains(&word));
    match words_with(|c| c.is_ascii_alphabetic()).cmp(&words_with(is_devanagari)) {
        Ordering::Equal => has_grammar(),
        more_or_fewer => more_or_fewer.is_gt(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abbreviations_and_decimals_end_no_sentence() {
        let text = "The fine is Rs. 1,87,500. Dr. A. Rao said \"Stop!\" It opens at 9.30 a.m. on Monday. Why";
        let expected =
            ["The fine is Rs. 1,87,500.", "Dr. A. Rao said \"Stop!\"", "It opens at 9.30 a.m. on Monday.", "Why"];
        assert_eq!(sentences(text), expected);
        assert!(sentences("").is_empty());
    }

    #[test]
    fn a_label_ends_a_sentence_and_an_initial_does_not() {
        let expected = ["Go to Gate B.", "The Govt. Office opens on Jan. 5 for B. Rao."];
        assert_eq!(sentences(&expected.join(" ")), expected);
    }

    #[test]
    fn an_even_mix_is_english_only_if_its_grammar_is() {
        assert_eq!(["Welcome to नई दिल्ली", "Free WiFi उपलब्ध है", "12"].map(is_english), [true, false, false]);
    }

    #[test]
    fn a_cut_never_splits_a_conjunct() {
        for syllables in [&["क्ष", "त्रि", "य"][..], &["अ", "नु", "च्छे", "द"]] {
            let word = syllables.concat();
            for most_bytes in 0..=word.len() {
                let longest = (0..=syllables.len()).map(|n| syllables[..n].concat()).rfind(|s| s.len() <= most_bytes);
                assert_eq!(whole_syllables(&word, |start| start.len() <= most_bytes), longest.unwrap());
            }
        }
    }

    #[test]
    fn wrapping_prefers_spaces_and_loses_no_letter() {
        assert_eq!(wrap("एक दो अनुच्छेद है", |line| line.chars().count() <= 5), ["एक दो", "अनु", "च्छेद", "है"]);
        assert_eq!(wrap("ab", |_| false), ["a", "b"]);
    }

    #[test]
    fn marks_from_editors_are_tidied() {
        assert_eq!(tidy("\u{feff} It’s\u{a0}“open”\t now\r"), "It's \"open\" now");
    }

    #[test]
    fn some_abbreviations_end_a_sentence_only_before_a_capital() {
        assert_eq!(
            sentences("Go to room No. A12 by 5 p.m. Ask there. No. Wait."),
            ["Go to room No. A12 by 5 p.m.", "Ask there.", "No.", "Wait."]
        );
    }
}
