//! Recent translations, so that a repeated sentence is not translated again.

use std::num::NonZeroUsize;
use std::sync::Mutex;

use anyhow::Result;
use lru::LruCache;

use super::checks::Warnings;
use super::parts::Part;
use crate::sync::lock;

const REMEMBERED_SENTENCES: NonZeroUsize = NonZeroUsize::new(256).unwrap();

type Recent = LruCache<String, (String, Warnings)>;

pub struct Memory(Mutex<Recent>);

impl Default for Memory {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(REMEMBERED_SENTENCES)))
    }
}

impl Memory {
    pub fn recall_or(
        &self,
        (sentence, tags): (&[Part], &[&str]),
        translate: impl FnOnce(&mut Warnings) -> Result<String>,
    ) -> Result<(String, Warnings)> {
        let (key, mut warnings) = (format!("{sentence:?}{tags:?}"), Warnings::new());
        if let Some(known) = lock(&self.0).get(&key) {
            return Ok(known.clone());
        }
        // Unlocked, so that a quick caption never waits for a detailed one.
        let translated = (translate(&mut warnings)?, warnings);
        lock(&self.0).put(key, translated.clone());
        Ok(translated)
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_keeps_its_hindi_and_warnings_unless_its_tags_differ_or_it_is_old() {
        let (memory, mut calls) = (Memory::default(), 0);
        let mut ask = |english: &str, tag: &str| {
            let (hindi, warnings) = memory
                .recall_or((&[Part::Words(english)], &[tag]), |warnings| {
                    calls += 1;
                    warnings.insert("unsure".into());
                    Ok(calls.to_string())
                })
                .unwrap();
            assert_eq!(warnings.len(), 1);
            hindi
        };
        assert_eq!([ask("a", "cat"), ask("a", "dog"), ask("a", "cat")], ["1", "2", "1"]);
        (0..256).for_each(|other| drop(ask(&other.to_string(), "cat")));
        assert_eq!(ask("a", "cat"), "259");
    }
}
