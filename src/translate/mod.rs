//! English to Hindi with object tags as context, after ViTA (Gupta, Gautam and Mamidi 2021).

mod checks;
mod compact;
mod finish;
mod glossary;
mod glossary_file;
mod memory;
pub mod multilingual;
pub mod network;
mod parts;
mod sheet;
mod slots;
mod speller;
mod template;
mod vocabulary;

use anyhow::{Result, ensure};
use unicode_normalization::UnicodeNormalization;

use self::checks::Warnings;
use self::compact::Compact;
pub use self::finish::Digits;
pub use self::glossary::Glossary;
pub use self::glossary_file::GlossaryFile;
use self::memory::Memory;
use self::multilingual::Multilingual;
use self::parts::Part;
use crate::engine::{ModelFile, Precision, with_threads_awake};
use crate::text;

/// The most that one text, or its tags, may hold.
pub const MOST_TEXT_BYTES: usize = 16_384;

#[derive(Debug, Default)]
pub struct Translation {
    pub hindi: String,
    pub warnings: Vec<String>,
}

trait Model: Send + Sync {
    /// One sentence, which has English words in it. Its final stop may be missing.
    fn translate(&self, sentence: &[Part], tags: &[&str], warnings: &mut Warnings) -> Result<String>;
}

pub struct Translator {
    model: Box<dyn Model>,
    memory: Memory,
    pub glossary: GlossaryFile,
    pub digits: Digits,
}

impl Translator {
    pub fn load(file: &ModelFile, precision: Precision) -> Result<Self> {
        let model: Box<dyn Model> = match file.architecture()?.as_str() {
            Multilingual::ARCHITECTURE => Box::new(Multilingual::load(file, precision)?),
            _ => Box::new(Compact::load(file, precision)?),
        };
        Ok(Self { model, memory: Memory::default(), glossary: GlossaryFile::default(), digits: Digits::default() })
    }

    /// Translates any number of sentences, line for line. `<mask>` stands for an unknown word.
    pub fn translate(&self, english: &str, tags: &[&str]) -> Result<Translation> {
        self.translate_with(&self.memory, english, tags)
    }

    /// Keeps nothing of the text.
    pub fn translate_privately(&self, english: &str, tags: &[&str]) -> Result<Translation> {
        self.translate_with(&Memory::default(), english, tags)
    }

    fn translate_with(&self, memory: &Memory, english: &str, tags: &[&str]) -> Result<Translation> {
        let glossary = self.glossary.current();
        let longest = english.len().max(tags.iter().map(|tag| tag.len()).sum());
        ensure!(longest <= MOST_TEXT_BYTES, "the text or its tags are over {MOST_TEXT_BYTES} bytes; split the text");
        let (mut lines, mut warnings) = (Vec::new(), Warnings::new());
        for line in english.trim().lines().flat_map(|line| line.split('\r')).map(text::tidy) {
            let sentences = if glossary.approved(&line).is_some() { vec![&*line] } else { text::sentences(&line) };
            let translated =
                sentences.into_iter().map(|sentence| self.sentence(sentence, tags, (&glossary, memory), &mut warnings));
            lines.push(translated.collect::<Result<Vec<_>>>()?.join(" "));
        }
        let hindi = self.digits.apply(&lines.join("\n")).nfc().collect();
        Ok(Translation { hindi, warnings: warnings.into_iter().collect() })
    }

    /// Forgets the recent sentences, so that they are translated afresh.
    pub fn forget(&self) {
        self.memory.clear();
    }

    fn sentence(
        &self,
        english: &str,
        tags: &[&str],
        (glossary, memory): (&Glossary, &Memory),
        warnings: &mut Warnings,
    ) -> Result<String> {
        if let Some(approved) = glossary.approved(english) {
            return Ok(if text::has_final_stop(&approved) { approved } else { finish::with_stop(&approved, english) });
        }
        if !text::is_english(english) {
            return Ok(english.into());
        }
        let parts = parts::split(english, glossary)?;
        if !parts.iter().any(Part::needs_translating) {
            let joined: String = parts.iter().map(Part::text).collect();
            return Ok(if joined == english { joined } else { finish::with_stop(&joined, english) });
        }
        let translate = |doubts: &mut Warnings| with_threads_awake(|| self.model.translate(&parts, tags, doubts));
        let (hindi, doubts) = memory.recall_or((&parts, tags), translate)?;
        warnings.extend(doubts);
        checks::compare(&parts, &hindi, warnings)?;
        Ok(finish::with_stop(&hindi, english))
    }
}
