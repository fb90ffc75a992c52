//! An approved sentence with slots in it: "Train {n} is {m} minutes late."

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

const MOST_SLOTS: usize = 6;
const MOST_VALUE_BYTES: usize = 64;

/// Text, and then each slot's name with the text that follows it.
struct Pattern {
    start: String,
    slots: Vec<(String, String)>,
}

impl Pattern {
    fn of(text: &str) -> Self {
        let (mut pieces, mut slots) = (text.split('{'), Vec::<(String, String)>::new());
        let mut start = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            match piece.split_once('}').filter(|(name, _)| is_name(name)) {
                Some((name, after)) => slots.push((name.to_lowercase(), after.into())),
                None => slots.last_mut().map_or(&mut start, |(_, after)| after).extend(["{", piece]),
            }
        }
        Self { start, slots }
    }

    fn names(&self) -> BTreeSet<&String> {
        self.slots.iter().map(|(name, _)| name).collect()
    }
}

pub struct Template {
    english: Pattern,
    hindi: Pattern,
}

impl Template {
    /// `None` if neither side has a slot.
    pub fn new(english: &str, hindi: &str) -> Result<Option<Self>> {
        let (english, hindi) = (Pattern::of(english), Pattern::of(hindi));
        ensure!(english.names() == hindi.names(), "its English and Hindi must have the same {{slots}}");
        let Some((_, all_but_last)) = english.slots.split_last() else { return Ok(None) };
        let are_distinct = english.names().len() == english.slots.len() && english.slots.len() <= MOST_SLOTS;
        ensure!(are_distinct, "its English may have up to {MOST_SLOTS} slots, each with a name of its own");
        ensure!(all_but_last.iter().all(|(_, after)| !after.is_empty()), "two of its slots touch");
        Ok(Some(Self { english, hindi }))
    }

    /// A slot takes a figure or a code, or words that `term` knows. Anything else would leave English in the Hindi.
    pub fn fill<'a>(&self, sentence: &'a str, term: &impl Fn(&str) -> Option<&'a str>) -> Option<String> {
        let values = values(&self.english.slots, after(sentence, &self.english.start)?, term)?;
        let value =
            |name| self.english.slots.iter().zip(&values).find(|((other, _), _)| other == name).map(|(_, v)| *v);
        let rest = self.hindi.slots.iter().map(|(name, text)| Some([value(name)?, text].concat()));
        Some(self.hindi.start.clone() + &rest.collect::<Option<String>>()?)
    }
}

fn values<'a>(
    slots: &[(String, String)],
    text: &'a str,
    term: &impl Fn(&str) -> Option<&'a str>,
) -> Option<Vec<&'a str>> {
    let Some(((_, following), later)) = slots.split_first() else { return text.is_empty().then(Vec::new) };
    (1..=text.len().min(MOST_VALUE_BYTES)).find_map(|length| {
        let (words, rest) = text.split_at_checked(length)?;
        let (rest, value) = (after(rest, following)?, is_code(words).then_some(words).or_else(|| term(words))?);
        Some([vec![value], values(later, rest, term)?].concat())
    })
}

fn after<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.split_at_checked(start.len()).filter(|(found, _)| found.eq_ignore_ascii_case(start)).map(|(_, rest)| rest)
}

/// 12864, 10:30, ₹1,500, A12 or B, but not 3rd.
fn is_code(words: &str) -> bool {
    let is_lone_capital = words.len() == 1 && words.starts_with(|c: char| c.is_ascii_uppercase());
    let belongs = |c: char| c.is_ascii_digit() || c.is_ascii_uppercase() || ":.,/-₹$%".contains(c);
    is_lone_capital || (words.contains(|c: char| c.is_ascii_digit()) && words.chars().all(belongs))
}
