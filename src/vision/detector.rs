//! Objects in one picture, from DETR or from a user's ONNX file.

use std::path::Path;

use anyhow::{Context, Result};
use image::RgbImage;

use super::classes;
use super::detr::Detr;
use super::onnx::OnnxDetector;
use super::{Object, Trust};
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

    /// The detector's own spelling of a label, if it can find such things.
    pub fn label(&self, name: &str) -> Option<&'static str> {
        match &self.0 {
            Model::Detr(_) => classes::by_label(name).map(|class| class.label),
            Model::Onnx(onnx) => onnx.labels().find(|label| label.eq_ignore_ascii_case(name)),
        }
    }

    pub fn trust(&self) -> Trust {
        match &self.0 {
            Model::Detr(_) => Trust::DETR,
            Model::Onnx(onnx) => onnx.trust(),
        }
    }

    /// Every object that is at least doubtful; `track` chooses among them.
    pub fn detect(&self, picture: &RgbImage) -> Result<Vec<Object>> {
        self.candidates(picture, self.trust().doubtful)
    }

    pub fn candidates(&self, picture: &RgbImage, least_score: f32) -> Result<Vec<Object>> {
        let detr = match &self.0 {
            Model::Detr(detr) => detr,
            Model::Onnx(onnx) => return onnx.detect(picture, least_score),
        };
        let answers = detr.run(picture)?;
        let logits = floats(&answers.class_logits)?.chunks(detr.config.classes + 1);
        let boxes = floats(&answers.box_logits)?.as_chunks().0;
        let object = |(query, (logits, box_logits)): (usize, (&[f32], &[f32; 4]))| {
            let (id, score) = likeliest_class(logits, least_score)?;
            let (class, rect) = (classes::by_id(id)?, box_logits.map(|logit| 1.0 / (1.0 + (-logit).exp())).into());
            Some(answers.appearance(query, rect).map(|appearance| Object {
                class,
                score,
                rect,
                earlier: None,
                appearance,
            }))
        };
        logits.zip(boxes).enumerate().filter_map(object).collect()
    }
}

/// Reads one DETR query, whose last logit means "no object".
pub(super) fn likeliest_class(logits: &[f32], least_score: f32) -> Option<(usize, f32)> {
    let (id, best) = logits[..logits.len() - 1].iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))?;
    let score = (best - log_sum_exp(logits)).exp();
    (score >= least_score).then_some((id, score))
}
