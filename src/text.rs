//! Text as people type it, cut into sentences; and checks on a translation.

/// Their full stop ends no sentence.
const ABBREVIATIONS: [&str; 12] = ["mr", "mrs", "ms", "dr", "prof", "smt", "rs", "no", "st", "vs", "ltd", "approx"];

/// Straight quotes and single spaces, with nothing invisible but the joiners that Devanagari uses.
pub fn tidy(text: &str) -> String {
    let plain = text.chars().filter_map(|c| match c {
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
    let (mut found, mut start, mut end) = (Vec::new(), 0, 0);
    for word in text.split_inclusive(' ') {
        end += word.len();
        if end == text.len() || ends_a_sentence(word) {
            found.push(text[start..end].trim_end());
            start = end;
        }
    }
    found
}

fn ends_a_sentence(word: &str) -> bool {
    let word = word.trim_matches([' ', '"', '\'', '(', ')']);
    let Some(stem) = word.strip_suffix('.') else { return word.ends_with(['!', '?', '।']) };
    let initials = stem.split('.').all(|part| part.len() == 1 && part.starts_with(char::is_alphabetic));
    !initials && !ABBREVIATIONS.iter().any(|short| stem.eq_ignore_ascii_case(short))
}

/// Runs of `#`, and the text between them. ViTA's separator began as a `#`, so the network would take one for it.
pub fn around_hashes(sentence: &str) -> impl Iterator<Item = &str> {
    let mut rest = sentence;
    let runs = sentence.as_bytes().chunk_by(|&a, &b| (a == b'#') == (b == b'#'));
    let parts = runs.map(move |run| {
        let part;
        (part, rest) = rest.split_at(run.len());
        part.trim()
    });
    parts.filter(|part| !part.is_empty())
}

/// False for Hindi, even with a Latin word in it, and for text with no letters: both pass through.
pub fn is_english(sentence: &str) -> bool {
    let latin = sentence.chars().filter(char::is_ascii_alphabetic).count();
    latin > sentence.chars().filter(|c| ('\u{900}'..='\u{97f}').contains(c)).count()
}

/// Numbers of the English that the Hindi lacks.
pub fn lost_figures<'a>(english: &'a str, hindi: &str) -> Vec<&'a str> {
    fn figures(text: &str) -> impl Iterator<Item = &str> {
        let runs = text.split(|c: char| !c.is_ascii_digit() && !".,:/".contains(c));
        runs.map(|run| run.trim_matches(|c: char| !c.is_ascii_digit())).filter(|figure| !figure.is_empty())
    }
    figures(english).filter(|figure| !figures(hindi).any(|kept| kept == *figure)).collect()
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
    fn marks_from_editors_are_tidied() {
        assert_eq!(tidy("\u{feff} It’s\u{a0}“open”\t now\r"), "It's \"open\" now");
    }

    #[test]
    fn a_changed_figure_counts_as_lost() {
        assert_eq!(lost_figures("Gate 12 opens at 10:30.", "गेट 12, 10:03 पर खुलता है।"), ["10:30"]);
    }
}
