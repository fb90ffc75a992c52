//! Objects in one picture, from DETR or from a user's ONNX file.

use std::path::Path;

use anyhow::{Context, Result};
use image::RgbImage;

use super::Object;
use super::classes::{self, Class};
use super::detr::Detr;
use super::onnx::OnnxDetector;
use super::tracker::DOUBTFUL_SCORE;
use crate::engine::search::log_sum_exp;
use crate::engine::{ModelFile, Precision, floats};

pub struct Detector(Model);

enum Model {
    Detr(Detr),
    Onnx(OnnxDetector),
}

impl Detector {
    pub fn load(file: &ModelFile, precision: Precision) -> Result<Self> {
        Ok(Self(Model::Detr(Detr::load(file, precision)?)))
    }

    pub fn load_onnx(path: &Path) -> Result<Self> {
        let model = OnnxDetector::load(path).with_context(|| {
            format!("cannot use the detector {} (docs/models.md says what --detector accepts)", path.display())
        })?;
        Ok(Self(Model::Onnx(model)))
    }

    /// The `(width, height)` that `detect` wants a picture of this size resized to.
    pub fn input_size(&self, size: (u32, u32)) -> (u32, u32) {
        match &self.0 {
            Model::Detr(detr) => detr.config.input_size(size),
            Model::Onnx(onnx) => onnx.input_size,
        }
    }

    /// Every object that is at least doubtful; `track` and `confident` choose among them.
    pub fn detect(&self, picture: &RgbImage) -> Result<Vec<Object>> {
        let detr = match &self.0 {
            Model::Detr(detr) => detr,
            Model::Onnx(onnx) => return onnx.detect(picture),
        };
        let answers = detr.run(picture)?;
        let logits = floats(&answers.class_logits)?.chunks(detr.config.classes + 1);
        let boxes = floats(&answers.box_logits)?.as_chunks().0;
        let queries = logits.zip(boxes).zip(floats(&answers.vectors)?.chunks(detr.config.width));
        let object = |((logits, box_logits), vector): ((&[f32], &[f32; 4]), &[f32])| {
            let (class, score) = likeliest_class(logits)?;
            let rect = box_logits.map(|logit| 1.0 / (1.0 + (-logit).exp())).into();
            Some(Object { class, score, rect, earlier: None, appearance: vector.to_vec() })
        };
        Ok(queries.filter_map(object).collect())
    }
}

/// Reads one DETR query, whose last logit means "no object".
pub(super) fn likeliest_class(logits: &[f32]) -> Option<(&'static Class, f32)> {
    let (id, best) = logits[..logits.len() - 1].iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))?;
    let score = (best - log_sum_exp(logits)).exp();
    Some((classes::by_id(id).filter(|_| score >= DOUBTFUL_SCORE)?, score))
}
