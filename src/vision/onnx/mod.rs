//! A user's detector in ONNX, with YOLOv8-style or DETR-style outputs. docs/models.md gives the contract.

mod labels;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use image::RgbImage;
use tract_onnx::prelude::*;

use super::classes::{self, CLASSES, Class};
use super::detector::likeliest_class;
use super::{Object, Trust};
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
    /// By the index of their scores. COCO has no class 0.
    classes: Vec<Option<&'static Class>>,
    graph: Graph,
}

impl OnnxDetector {
    pub fn load(path: &Path) -> Result<Self> {
        let model = tract_onnx::onnx().model_for_path(path)?.into_typed()?;
        let names = model.properties.get("onnx.metadata_props.names");
        let names = names.map(|names| names.try_as_plain_ram()?.to_scalar::<String>()).transpose()?;
        let labels = labels::read(path, names.map(String::as_str))?;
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
        let found = format!("its inputs are {inputs:?} and its outputs {outputs:?}");
        let (height, width, style, count) = match (inputs.len(), &shapes[..]) {
            (1, [[1, 3, height, width], [1, rows @ (5..), (1..)]]) => (height, width, Style::Yolo, rows - 4),
            (1, [[1, 3, height, width], [1, queries, logits @ (2..)], [1, boxes, 4]]) if queries == boxes => {
                (height, width, Style::Detr, logits - 1)
            }
            _ => bail!(found),
        };
        ensure!((1..=2048).contains(width) && (1..=2048).contains(height), "its input is over 2048 pixels long");
        let classes: Vec<_> = match (&labels, style) {
            (Some(labels), _) => labels.iter().copied().map(Some).collect(),
            (None, Style::Yolo) => CLASSES.iter().filter(|class| !UNUSED_IDS.contains(&class.id)).map(Some).collect(),
            (None, Style::Detr) => (0..=CLASSES.len()).map(classes::by_id).collect(),
        };
        let labelled = labels.map_or("no labels".into(), |labels| format!("{} labels", labels.len()));
        ensure!(classes.len() == count, "{found}, which makes {count} classes, and it has {labelled}");
        Ok(Self {
            input_size: (*width as u32, *height as u32),
            style,
            classes,
            graph: Graph::new(model, Vec::new(), false)?,
        })
    }

    pub fn labels(&self) -> impl Iterator<Item = &'static str> {
        self.classes.iter().flatten().map(|class| class.label)
    }

    pub fn trust(&self) -> Trust {
        match self.style {
            Style::Yolo => Trust::YOLO,
            Style::Detr => Trust::DETR,
        }
    }

    pub fn detect(&self, picture: &RgbImage, least_score: f32) -> Result<Vec<Object>> {
        let (mean, std) = match self.style {
            Style::Yolo => ([0.0; 3], [1.0; 3]),
            Style::Detr => (IMAGENET_MEAN, IMAGENET_STD),
        };
        let plane = |c: usize| picture.pixels().map(move |pixel| (f32::from(pixel[c]) / 255.0 - mean[c]) / std[c]);
        let planes: Vec<_> = (0..3).flat_map(plane).collect();
        let outputs =
            self.graph.run(vec![value(&[1, 3, picture.height() as usize, picture.width() as usize], &planes)?])?;
        Ok(match self.style {
            Style::Yolo => self.read_yolo(floats(&outputs[0])?, least_score),
            Style::Detr => {
                let logits = floats(&outputs[0])?.chunks(self.classes.len() + 1);
                let read = |(logits, &rect)| self.object(likeliest_class(logits, least_score)?, rect);
                logits.zip(floats(&outputs[1])?.as_chunks().0).filter_map(read).collect()
            }
        })
    }

    /// Rows of centre and size in pixels, then a row of scores for each class, over all anchors.
    fn read_yolo(&self, output: &[f32], least_score: f32) -> Vec<Object> {
        let rows: Vec<_> = output.chunks(output.len() / (4 + self.classes.len())).collect();
        let extents = [self.input_size.0 as f32, self.input_size.1 as f32];
        let mut found = Vec::new();
        for (index, scores) in rows[4..].iter().enumerate() {
            for (anchor, &score) in scores.iter().enumerate().filter(|&(_, &score)| score >= least_score) {
                found.extend(
                    self.object((index, score), std::array::from_fn(|row| rows[row][anchor] / extents[row % 2])),
                );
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

    fn object(&self, (index, score): (usize, f32), rect: [f32; 4]) -> Option<Object> {
        Some(Object { class: self.classes[index]?, score, rect: rect.into(), earlier: None, appearance: Vec::new() })
    }
}
