//! What is settled by rule, whichever model translated: the final stop and the digits.

use crate::text::{self, CLOSERS, STOPS};

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Digits {
    /// 0123456789
    #[default]
    Latin,
    /// ०१२३४५६७८९, except in codes and addresses
    Devanagari,
}

impl Digits {
    pub fn apply(self, hindi: &str) -> String {
        let rewrite = |word: &str| -> String {
            let changes = matches!(self, Self::Devanagari) && !word.contains(|c: char| c.is_ascii_alphabetic());
            let digit = |c: char| char::from_u32(u32::from('०') + c.to_digit(10).filter(|_| changes)?);
            word.chars().map(|c| digit(c).unwrap_or(c)).collect()
        };
        hindi.split_inclusive(char::is_whitespace).map(rewrite).collect()
    }
}

/// Ends the Hindi as the English ends, with a danda for a full stop.
pub fn with_stop(hindi: &str, english: &str) -> String {
    if hindi.ends_with(CLOSERS) && text::has_final_stop(hindi) && text::has_final_stop(english) {
        return hindi.into();
    }
    let unclosed = english.trim_end_matches(CLOSERS);
    let stop = &unclosed[unclosed.trim_end_matches(STOPS).len()..];
    [hindi.trim_end_matches(|c| c == ' ' || STOPS.contains(&c)), if stop == "." { "।" } else { stop }].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stop_follows_the_english() {
        let ends = ["Exit", "Exit.", "Exit?", "Exit...", "\"Exit.\""].map(|english| with_stop("निकास ।", english));
        assert_eq!(ends, ["निकास", "निकास।", "निकास?", "निकास...", "निकास।"]);
        assert_eq!(with_stop("\"रुको!\"", "\"Stop!\""), "\"रुको!\"");
    }

    #[test]
    fn codes_keep_their_latin_digits() {
        assert_eq!(Digits::Devanagari.apply("गेट 12B पर 18:40 बजे ₹1,500"), "गेट 12B पर १८:४० बजे ₹१,५००");
    }
}
