//! Text to token ids and back, in ViTA's input format.

use anyhow::{Result, anyhow, ensure};
use tokenizers::Tokenizer;

use super::vita::VitaConfig;
use crate::engine::ModelFile;
use crate::event::MOST_TAGS;

pub const START: usize = 1;
pub const END: usize = 2;
const TAGS: usize = 3;
const MASK: usize = 4;
/// Pieces come after the special ids, so no typed text can produce one.
const SPECIAL_IDS: usize = 5;
pub const MASK_TEXT: &str = "<mask>";

pub struct Vocabulary {
    english: Tokenizer,
    hindi_pieces: Vec<String>,
}

impl Vocabulary {
    pub fn load(file: &ModelFile, config: &VitaConfig) -> Result<Self> {
        let english = Tokenizer::from_bytes(file.document("source_tokenizer")?).map_err(|error| anyhow!(error))?;
        let hindi_pieces: Vec<String> = serde_json::from_slice(&file.document("target_pieces")?)?;
        ensure!(hindi_pieces.len() + SPECIAL_IDS == config.target_vocabulary, "its pieces do not match its config");
        Ok(Self { english, hindi_pieces })
    }

    pub fn text_ids(&self, text: &str) -> Result<Vec<usize>> {
        let mut ids = Vec::new();
        for (index, part) in text.split(MASK_TEXT).enumerate() {
            ids.extend((index > 0).then_some(MASK));
            ids.extend(self.piece_ids(part)?);
        }
        Ok(ids)
    }

    /// The separator, then the first ten distinct tags between commas; nothing if there are no tags.
    pub fn tag_ids(&self, tags: &[&str]) -> Result<Vec<usize>> {
        let mut distinct = heapless::Vec::<&str, MOST_TAGS>::new();
        for tag in tags.iter().map(|tag| tag.trim()).filter(|tag| !tag.is_empty()) {
            if !distinct.contains(&tag) && distinct.push(tag).is_err() {
                break;
            }
        }
        let separator = (!distinct.is_empty()).then_some(TAGS);
        Ok(separator.into_iter().chain(self.piece_ids(&distinct.join(", "))?).collect())
    }

    pub fn hindi(&self, ids: &[usize]) -> String {
        let pieces = ids.iter().filter_map(|id| self.hindi_pieces.get(id.checked_sub(SPECIAL_IDS)?));
        let joined: String = pieces.map(String::as_str).filter(|&piece| piece != "<unk>").collect();
        joined.split('▁').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn piece_ids(&self, text: &str) -> Result<Vec<usize>> {
        let encoding = self.english.encode_fast(text, false).map_err(|error| anyhow!(error))?;
        Ok(encoding.get_ids().iter().map(|&piece| piece as usize + SPECIAL_IDS).collect())
    }
}
