//! English to Hindi with object tags as context, after ViTA (Gupta, Gautam and Mamidi 2021).

pub mod vita;
mod vocabulary;

use anyhow::{Result, ensure};
use unicode_normalization::UnicodeNormalization;

use self::vita::Vita;
use self::vocabulary::{END, START, Vocabulary};
use crate::engine::search::Search;
use crate::engine::{ModelFile, Precision};
use crate::text;

/// The most that one text, or its tags, may hold.
pub const MOST_TEXT_BYTES: usize = 16_384;
const BEAM_WIDTH: usize = 5;
/// The network has not been trained on longer input, so a longer sentence is translated in parts.
const MOST_PART_TOKENS: usize = 44;
const MOST_TAG_TOKENS: usize = 32;

#[derive(Debug, Default)]
pub struct Translation {
    pub hindi: String,
    pub warnings: Vec<String>,
}

pub struct Translator {
    network: Vita,
    vocabulary: Vocabulary,
}

impl Translator {
    pub fn load(file: &ModelFile, precision: Precision) -> Result<Self> {
        let network = Vita::new(file, file.config("vita")?, precision)?;
        Ok(Self { vocabulary: Vocabulary::load(file, &network.config)?, network })
    }

    /// Translates any number of sentences into one line. `<mask>` stands for an unknown word.
    pub fn translate(&self, english: &str, tags: &[&str]) -> Result<Translation> {
        let longest = english.len().max(tags.iter().map(|tag| tag.len()).sum());
        ensure!(longest <= MOST_TEXT_BYTES, "the text or its tags are over {MOST_TEXT_BYTES} bytes; split the text");
        let mut tag_ids = self.vocabulary.tag_ids(tags)?;
        tag_ids.truncate(MOST_TAG_TOKENS);
        let (english, mut parts, mut warnings) = (text::tidy(english), Vec::new(), Vec::new());
        for sentence in text::sentences(&english).into_iter().flat_map(text::around_hashes) {
            match text::is_english(sentence) {
                true => parts.extend(self.translate_sentence(sentence, &tag_ids, &mut warnings)?),
                false => parts.push(sentence.to_owned()),
            }
        }
        let hindi: String = parts.join(" ").nfc().collect();
        let lost = text::lost_figures(&english, &hindi);
        if !lost.is_empty() {
            warnings.push(format!("figures are missing from the Hindi: {}", lost.join(", ")));
        }
        warnings.sort();
        warnings.dedup();
        Ok(Translation { hindi, warnings })
    }

    fn translate_sentence(&self, sentence: &str, tag_ids: &[usize], warnings: &mut Vec<String>) -> Result<Vec<String>> {
        let ids = self.vocabulary.text_ids(sentence)?;
        let part_count = ids.len().div_ceil(MOST_PART_TOKENS);
        if part_count > 1 {
            warnings.push("a long sentence was translated in parts".into());
        }
        let mut parts = Vec::new();
        for part in ids.chunks(ids.len().div_ceil(part_count)) {
            let most_steps = (2 * part.len() + 10).min(self.network.config.positions);
            let decoder = self.network.decoder(&[&[START], part, tag_ids, &[END]].concat())?;
            let best = Search { start: START, end: END, most_steps }.beam(BEAM_WIDTH, decoder)?;
            if !best.ended {
                warnings.push("the Hindi was cut at its length limit and may repeat itself".into());
            }
            parts.push(self.vocabulary.hindi(&best.tokens));
        }
        Ok(parts)
    }
}
