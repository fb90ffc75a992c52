//! The quick captioner: SlowFast and R3 together.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Object;
use super::r3::{R3, R3Config};
use super::slowfast::{SlowFast, SlowFastConfig};
use crate::engine::search::Search;
use crate::engine::{ModelFile, Precision, Value, Weights};

#[derive(Clone, Debug, Deserialize)]
pub struct CaptionerConfig {
    pub slowfast: SlowFastConfig,
    pub r3: R3Config,
    /// The vocabulary. The first two entries start and end a sentence.
    #[serde(default)]
    pub words: Vec<String>,
}

pub struct Caption {
    pub captioner: &'static str,
    pub english: String,
    pub warnings: Vec<String>,
}

pub struct Captioner {
    pub slowfast: SlowFast,
    pub r3: R3,
    words: Vec<String>,
}

impl Captioner {
    pub const NAME: &str = "r3";

    pub fn load(file: &ModelFile, precision: Precision) -> Result<Self> {
        Self::new(file, file.config("slowfast-r3")?, precision)
    }

    pub fn new(weights: &dyn Weights, config: CaptionerConfig, precision: Precision) -> Result<Self> {
        let slowfast = SlowFast::new(weights, config.slowfast, precision)?;
        let r3 = R3::new(weights, config.r3, slowfast.config.grid_shape(), config.words.len(), precision)?;
        Ok(Self { slowfast, r3, words: config.words })
    }

    /// `grid` comes from `self.slowfast`.
    pub fn caption(&self, grid: Value, objects: &[Object]) -> Result<Caption> {
        let search = Search { start: 0, end: 1, most_steps: self.r3.config.most_words };
        let best = search.greedy(self.r3.decoder(grid, objects)?)?;
        ensure!(!best.tokens.is_empty(), "the captioner said nothing");
        let words: Vec<_> = best.tokens.iter().map(|&id| self.words[id].as_str()).collect();
        let warnings = (!best.ended).then(|| "the caption was cut at its length limit".to_owned());
        Ok(Caption {
            captioner: Self::NAME,
            english: words.join(" ").replace(" .", "."),
            warnings: warnings.into_iter().collect(),
        })
    }
}
