//! A user's COCO detector in ONNX, with YOLOv8-style or DETR-style outputs. docs/models.md gives the contract.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use image::RgbImage;
use tract_onnx::prelude::*;

use super::Object;
use super::classes::{CLASSES, Class};
use super::detector::likeliest_class;
use super::tracker::DOUBTFUL_SCORE;
use crate::engine::{Graph, IMAGENET_MEAN, IMAGENET_STD, floats, value};

/// COCO's ids that have no annotations, which YOLO's 80 classes leave out.
const UNUSED_IDS: [usize; 10] = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83];
const SAME_OBJECT_OVERLAP: f32 = 0.5;

#[derive(Clone, Copy)]
enum Style {
    Yolo,
    Detr,
}

pub struct OnnxDetector {
    pub input_size: (u32, u32),
    style: Style,
    graph: Graph,
}

impl OnnxDetector {
    pub fn load(path: &Path) -> Result<Self> {
        let model = tract_onnx::onnx().model_for_path(path)?.into_typed()?;
        let facts =
            |outlets: &[OutletId]| -> Result<Vec<_>> { outlets.iter().map(|&o| model.outlet_fact(o)).collect() };
        let (inputs, outputs) = (facts(&model.inputs)?, facts(&model.outputs)?);
        let [input_shapes, output_shapes] = [&inputs, &outputs].map(|facts| {
            let shape = |fact: &&TypedFact| {
                fact.shape.as_concrete().filter(|_| fact.datum_type == DatumType::F32).map(Vec::from)
            };
            facts.iter().map(|fact| shape(fact).unwrap_or_default()).collect::<Vec<_>>()
        });
        let shapes: Vec<_> = input_shapes.iter().chain(&output_shapes).map(Vec::as_slice).collect();
        let (height, width, style) = match (inputs.len(), &shapes[..]) {
            (1, [[1, 3, height, width], [1, 84, _]]) => (height, width, Style::Yolo),
            (1, [[1, 3, height, width], [1, _, 92], [1, _, 4]]) => (height, width, Style::Detr),
            _ => bail!("its inputs are {inputs:?} and its outputs {outputs:?}"),
        };
        ensure!((1..=2048).contains(width) && (1..=2048).contains(height), "its input is over 2048 pixels long");
        Ok(Self { input_size: (*width as u32, *height as u32), style, graph: Graph::new(model, Vec::new())? })
    }

    pub fn detect(&self, picture: &RgbImage) -> Result<Vec<Object>> {
        let (mean, std) = match self.style {
            Style::Yolo => ([0.0; 3], [1.0; 3]),
            Style::Detr => (IMAGENET_MEAN, IMAGENET_STD),
        };
        let plane = |c: usize| picture.pixels().map(move |pixel| (f32::from(pixel[c]) / 255.0 - mean[c]) / std[c]);
        let planes: Vec<_> = (0..3).flat_map(plane).collect();
        let outputs =
            self.graph.run(vec![value(&[1, 3, picture.height() as usize, picture.width() as usize], &planes)?])?;
        Ok(match self.style {
            Style::Yolo => self.read_yolo(floats(&outputs[0])?),
            Style::Detr => {
                let queries = floats(&outputs[0])?.chunks(92).zip(floats(&outputs[1])?.as_chunks().0);
                queries.filter_map(|(logits, &rect)| Some(object(likeliest_class(logits)?, rect))).collect()
            }
        })
    }

    /// Rows of centre and size in pixels, then a row of scores for each class, over all anchors.
    fn read_yolo(&self, output: &[f32]) -> Vec<Object> {
        let rows: Vec<_> = output.chunks(output.len() / 84).collect();
        let extents = [self.input_size.0 as f32, self.input_size.1 as f32];
        let mut found = Vec::new();
        for (class, scores) in CLASSES.iter().filter(|class| !UNUSED_IDS.contains(&class.id)).zip(&rows[4..]) {
            for (anchor, &score) in scores.iter().enumerate().filter(|&(_, &score)| score >= DOUBTFUL_SCORE) {
                found.push(object((class, score), std::array::from_fn(|row| rows[row][anchor] / extents[row % 2])));
            }
        }
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut kept = Vec::<Object>::new();
        for next in found {
            if !kept.iter().any(|best| best.class == next.class && best.rect.overlap(next.rect) > SAME_OBJECT_OVERLAP) {
                kept.push(next);
            }
        }
        kept
    }
}

fn object((class, score): (&'static Class, f32), rect: [f32; 4]) -> Object {
    Object { class, score, rect: rect.into(), earlier: None, appearance: Vec::new() }
}
