//! Terms and sentences that staff have approved, read from their spreadsheet.

use std::collections::HashMap;
use std::iter::successors;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::sheet::{self, Layout, is_only_hindi};
use super::template::Template;
use crate::text;

const MOST_FILE_MB: u64 = 4;
const MOST_TERM_WORDS: usize = 8;
const MOST_REPORTED_ROWS: usize = 10;
const MOST_PEELINGS: usize = 6;
const WORD_GAPS: [char; 4] = [' ', '/', '–', '—'];

struct Entry {
    english: String,
    hindi: String,
    row: usize,
}

#[derive(Default)]
pub struct Glossary {
    entries: HashMap<String, Entry>,
    templates: Vec<Template>,
}

impl Glossary {
    pub fn read(path: &Path) -> Result<Self> {
        text::read_file(path, MOST_FILE_MB)
            .and_then(|text| Self::parse(&text))
            .with_context(|| format!("cannot use the glossary {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let rows = sheet::read(text)?;
        let Layout { first, columns, width } = Layout::headed(&rows).unwrap_or_else(|| Layout::unheaded(&rows));
        let (mut glossary, mut faults) = (Self::default(), Vec::new());
        for (row, cells) in &rows[first..] {
            let [english, hindi] = columns.map(|column| cells.get(column).cloned().unwrap_or_default());
            // Past the table's edge, English beside good Hindi is a note. Hindi there was cut off by a bare comma.
            let spilt = cells.iter().skip(width).any(|cell| cell.contains(text::is_devanagari));
            let added = if spilt {
                Err(anyhow!("it has {} cells, not {width}; put quotes around a cell with a comma", cells.len()))
            } else if english.is_empty() && hindi.is_empty() {
                Ok(())
            } else {
                glossary.add(Entry { english, hindi, row: *row })
            };
            faults.extend(added.err().map(|fault| format!("row {row}: {fault}")));
        }
        let more = faults.len().checked_sub(MOST_REPORTED_ROWS + 1).map(|more| format!("and {} more", more + 1));
        faults.truncate(MOST_REPORTED_ROWS);
        faults.extend(more);
        ensure!(faults.is_empty(), faults.join("; "));
        Ok(glossary)
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        let Entry { english, hindi, .. } = &entry;
        ensure!(!key(english).is_empty(), "its English is missing");
        ensure!(!hindi.is_empty(), "its Hindi is missing");
        ensure!(!is_only_hindi(english), "its English is in Hindi; swap the columns, or head them English and Hindi");
        ensure!(
            !hindi.contains("??") || is_only_hindi(hindi),
            "its Hindi has become question marks; save as \"CSV UTF-8\""
        );
        self.templates.extend(Template::new(without_stop(english), hindi)?);
        let hindi = hindi.clone();
        let first = self.entries.entry(key(english)).or_insert(entry);
        ensure!(first.hindi == hindi, "row {} gives other Hindi for the same English", first.row);
        Ok(())
    }

    /// The Hindi for all of `english`, whatever its case and whether or not it has its final stop.
    pub fn approved(&self, english: &str) -> Option<String> {
        let asked = || self.entries.get(&format!("{}?", key(english))).filter(|_| !text::has_final_stop(english));
        let filled = || {
            self.templates.iter().find_map(|template| template.fill(without_stop(english), &|words| self.term(words)))
        };
        self.entries.get(&key(english)).or_else(asked).map(|entry| entry.hindi.clone()).or_else(filled)
    }

    /// Where each term is, and its Hindi. The longest wins, and only whole words count.
    pub fn terms_in(&self, sentence: &str) -> Vec<(Range<usize>, &str)> {
        let (mut words, mut start) = (Vec::new(), 0);
        for piece in sentence.split_inclusive(WORD_GAPS).filter(|_| !self.entries.is_empty()) {
            words.push(start..start + piece.trim_end_matches(WORD_GAPS).len());
            start += piece.len();
        }
        let (mut found, mut next) = (Vec::new(), 0);
        while next < words.len() {
            let longest = (next..words.len().min(next + MOST_TERM_WORDS)).rev().find_map(|last| {
                let mut spans = peelings(sentence, words[next].start..words[last].end);
                spans.find_map(|span| Some((last, span.clone(), self.term(&sentence[span])?)))
            });
            next = longest.as_ref().map_or(next, |(last, ..)| *last) + 1;
            found.extend(longest.map(|(_, span, hindi)| (span, hindi)));
        }
        found
    }

    /// A sentence is no term, and the acronym IT is not the word "it".
    fn term(&self, words: &str) -> Option<&str> {
        let Entry { english, hindi, .. } = self.entries.get(&key(words))?;
        let other_word = english.len() <= 3 && !english.contains(char::is_lowercase) && words != english;
        (!text::has_final_stop(hindi) && !other_word).then_some(hindi)
    }
}

fn key(english: &str) -> String {
    without_stop(english).to_lowercase()
}

fn without_stop(english: &str) -> &str {
    english.trim_end_matches(['.', '!'])
}

/// The span with less and less of the punctuation around it, because a term may end in `)` or `'s` itself.
fn peelings(sentence: &str, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let is_mark = |c: char| ",;:".contains(c) || text::STOPS.contains(&c) || text::CLOSERS.contains(&c);
    let opened = sentence[span.clone()].trim_start_matches(['"', '\'', '(']);
    let start = span.end - opened.len();
    let peeled = successors(Some(opened), move |words| words.strip_suffix(is_mark).or(words.strip_suffix("'s")));
    peeled
        .take(MOST_PEELINGS)
        .filter(|words| !words.ends_with(text::STOPS))
        .map(move |words| start..start + words.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(glossary: &str, sentence: &str) -> Vec<String> {
        let glossary = Glossary::parse(glossary).unwrap();
        glossary.terms_in(sentence).into_iter().map(|(span, hindi)| format!("{}={hindi}", &sentence[span])).collect()
    }

    #[test]
    fn the_longest_whole_term_wins() {
        let glossary = "hall,हॉल\nwaiting hall,प्रतीक्षालय\nIT,आईटी\nWait here.,यहाँ रुकें।";
        let found = terms(glossary, "Shall it wait here, in the \"Waiting Hall\", or in IT's hall?");
        assert_eq!(found, ["Waiting Hall=प्रतीक्षालय", "IT=आईटी", "hall=हॉल"]);
    }

    #[test]
    fn a_term_may_hold_punctuation_or_stand_beside_it() {
        let glossary = "Ladies',महिला\nGents,पुरुष\nWard (ICU),आईसीयू\nSaid's,सईद";
        let found = terms(glossary, "Ladies'/Gents—see Ward (ICU), or Said's.");
        assert_eq!(found, ["Ladies'=महिला", "Gents=पुरुष", "Ward (ICU)=आईसीयू", "Said's=सईद"]);
    }

    #[test]
    fn titles_headings_notes_and_delimiters_change_nothing() {
        for saved in [
            "\"tea, hot\",\"चाय, गरम\"\r\n",
            "tea, hot;चाय, गरम;;\n;;;\n",
            "Station glossary\n\nNote\tHindi\tEnglish term\nnew\tचाय, गरम\t tea, hot \r",
            "No.;Source;English;Hindi\n1;menu;tea, hot;चाय, गरम\n2;;;\n",
            ";tea, hot;चाय, गरम;checked\n;English books;हिंदी किताबें\n",
        ] {
            assert_eq!(Glossary::parse(saved).unwrap().approved("Tea, hot.").as_deref(), Some("चाय, गरम"), "{saved}");
        }
    }

    #[test]
    fn a_slot_takes_a_figure_a_code_or_a_term_and_nothing_else() {
        let rows = "Train {n} to {city} is {m} minutes late.,{city} की गाड़ी {n} {M} मिनट देर से है।\nNew Delhi,नई दिल्ली";
        let glossary = Glossary::parse(rows).unwrap();
        let filled = glossary.approved("TRAIN 12864 to New Delhi is 20 minutes late");
        assert_eq!(filled.unwrap(), "नई दिल्ली की गाड़ी 12864 20 मिनट देर से है।");
        for other in ["Train 1 to Agra is 2 minutes late.", "Train 1 to New Delhi is not 2 minutes late."] {
            assert_eq!(glossary.approved(other), None);
        }
        for (bad, cause) in [("Gate {a},गेट {b}", "same {slots}"), ("{a}{b} only,{a}{b} ही", "touch")] {
            assert!(Glossary::parse(bad).err().unwrap().to_string().contains(cause));
        }
    }

    #[test]
    fn a_letter_with_a_nukta_is_one_entry_in_either_encoding() {
        let glossary = Glossary::parse("standing,ख\u{95c}ा\nstanding,खड\u{93c}ा").unwrap();
        assert_eq!(glossary.approved("standing").unwrap(), "खड\u{93c}ा");
    }

    #[test]
    fn a_question_is_not_its_statement() {
        let glossary = Glossary::parse("It is open?,क्या यह खुला है?").unwrap();
        assert_eq!(
            ["it is open?", "It is open", "It is open."].map(|text| glossary.approved(text).is_some()),
            [true, true, false]
        );
    }

    #[test]
    fn bad_rows_are_reported_by_the_spreadsheets_numbers() {
        let saved =
            "English,Hindi\r\n\"two\r\nlines\",दो\r\n\r\nexit,\r\ntea,चाय\r\nTea,टी\r\nyes, please,हाँ\r\ngate,???";
        let error = Glossary::parse(saved).err().unwrap().to_string();
        for part in
            ["row 4: its Hindi is missing", "row 6: row 5", "row 7: it has 3 cells", "row 8: its Hindi has become"]
        {
            assert!(error.contains(part), "{error}");
        }
    }
}
