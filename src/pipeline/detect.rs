//! The detector alone, on one picture.

use anyhow::{Context, Result, ensure};

use crate::source::{Address, Opening};
use crate::vision::{self, Detector, Object, Resizer};

/// The objects of a photo or of a recording's first frame, best first: those that an event would carry, or else
/// all from `least_score` up.
pub fn detect(address: &Address, detector: &Detector, least_score: Option<f32>) -> Result<Vec<Object>> {
    ensure!(!address.is_live(), "it is not a file");
    let picture = address.open(&Opening::default())?.next_frame()?.context("it has no frames")?.to_rgb()?;
    let picture = Resizer::default().stretch(&picture, detector.input_size(picture.dimensions()))?;
    let mut found = match least_score {
        Some(score) => detector.candidates(&picture, score)?,
        None => vision::track(Vec::new(), detector.detect(&picture)?, detector.trust()).to_vec(),
    };
    found.sort_by(|a, b| b.score.total_cmp(&a.score));
    Ok(found)
}
