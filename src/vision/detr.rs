//! DETR (Carion et al. 2020): a ResNet, then a transformer that answers a fixed set of object queries.

use std::f32::consts::TAU;

use anyhow::{Result, ensure};
use image::RgbImage;
use serde::Deserialize;

use super::Rect;
use crate::engine::{
    Activation, Block, Builder, Conv, Graph, ModelFile, Precision, Value, Weights, Wire, floats, value,
};

const BACKBONE_STRIDE_PX: u32 = 32;

#[derive(Clone, Debug, Deserialize)]
pub struct DetrConfig {
    pub long_side_px: u32,
    pub stem_width: usize,
    pub blocks: [usize; 4],
    pub width: usize,
    pub heads: usize,
    pub hidden: usize,
    pub encoder_layers: usize,
    pub decoder_layers: usize,
    pub queries: usize,
    pub classes: usize,
}

impl DetrConfig {
    /// The size to resize a picture to: about its own shape, in whole cells of the backbone.
    pub fn input_size(&self, (width, height): (u32, u32)) -> (u32, u32) {
        let cells_per_px = f64::from(self.long_side_px / BACKBONE_STRIDE_PX) / f64::from(width.max(height));
        let fit = |side: u32| ((f64::from(side) * cells_per_px).round() as u32).max(1) * BACKBONE_STRIDE_PX;
        (fit(width), fit(height))
    }
}

/// One row for each query, and the grid that they were read from.
pub struct Answers {
    /// The last class means "no object".
    pub class_logits: Value,
    /// Centre and size, before the sigmoid.
    pub box_logits: Value,
    pub vectors: Value,
    /// `[1, row, column, channel]`.
    pub grid: Value,
    /// The grid pooled over the whole picture.
    place: Vec<f32>,
}

impl Answers {
    /// The query's vector, then the grid pooled over its box, which shows a posture, and over the whole place.
    pub fn appearance(&self, query: usize, rect: Rect) -> Result<Vec<f32>> {
        let width = self.place.len();
        Ok([&floats(&self.vectors)?[query * width..][..width], &pooled(&self.grid, rect)?, &self.place].concat())
    }
}

/// Scaled to a mean square of one. Each cell counts by how much of it `rect` covers.
fn pooled(grid: &Value, rect: Rect) -> Result<Vec<f32>> {
    let [rows, columns, width] = [1, 2, 3].map(|axis| grid.shape()[axis]);
    let cover = |start: f32, end: f32, cell: usize, count: usize| {
        ((end * count as f32).min(cell as f32 + 1.0) - (start * count as f32).max(cell as f32)).max(0.0)
    };
    let ([left, top, right, bottom], mut sums) = (rect.edges(), vec![0.0; width]);
    for (index, cell) in floats(grid)?.chunks(width).enumerate() {
        let share = cover(top, bottom, index / columns, rows) * cover(left, right, index % columns, columns);
        sums.iter_mut().zip(cell).for_each(|(sum, x)| *sum += share * x);
    }
    let size = (sums.iter().map(|sum| sum * sum).sum::<f32>() / width as f32 + 1e-12).sqrt();
    Ok(sums.iter().map(|sum| sum / size).collect())
}

pub struct Detr {
    pub config: DetrConfig,
    backbone: Graph,
    transformer: Graph,
}

impl Detr {
    pub fn load(file: &ModelFile, precision: Precision) -> Result<Self> {
        Self::new(file, file.config("detr")?, precision)
    }

    pub fn new(weights: &dyn Weights, config: DetrConfig, precision: Precision) -> Result<Self> {
        ensure!(config.long_side_px <= 2048, "its input is over 2048 pixels long");
        let backbone = backbone(Builder::new(weights, precision), &config)?;
        Ok(Self { backbone, transformer: transformer(Builder::new(weights, precision), &config)?, config })
    }

    pub fn run(&self, picture: &RgbImage) -> Result<Answers> {
        let pixels = value(&[1, picture.height() as usize, picture.width() as usize, 3], picture)?;
        let grid = self.backbone.run(vec![pixels])?.remove(0);
        let (rows, columns) = (grid.shape()[1], grid.shape()[2]);
        let shape = [rows * columns, self.config.width];
        let positions = value(&shape, &sine_positions(rows, columns, self.config.width))?;
        let mut outputs = self.transformer.run(vec![value(&shape, floats(&grid)?)?, positions])?;
        let [class_logits, box_logits, vectors] = [(); 3].map(|()| outputs.remove(0));
        Ok(Answers { class_logits, box_logits, vectors, place: pooled(&grid, Rect::WHOLE)?, grid })
    }
}

fn backbone(mut b: Builder, config: &DetrConfig) -> Result<Graph> {
    let pixels = b.pixels([1.into(), b.extent("height"), b.extent("width")])?;
    let mut x = b.stem("backbone.conv1", pixels, config.stem_width, 1)?;
    for (index, &blocks) in config.blocks.iter().enumerate() {
        let stride = if index == 0 { 1 } else { 2 };
        let first = Block { width: config.stem_width << index, stride, taps: 1, bottleneck: true };
        x = b.stage(&format!("backbone.layer{}", index + 1), x, blocks, first)?;
    }
    let grid = b.conv("input_projection", x, Conv::spatial(config.width, 1, 1, 1))?;
    b.finish(&[grid])
}

fn transformer(mut b: Builder, config: &DetrConfig) -> Result<Graph> {
    let (mut memory, positions) = (b.rows_input("cells", config.width)?, b.rows_input("cells", config.width)?);
    for index in 0..config.encoder_layers {
        memory = layer(&mut b, &format!("encoder.{index}"), config, memory, positions, None)?;
    }
    let placed_memory = b.add(memory, positions)?;
    let shape = [config.queries, config.width];
    let queries = b.parameter("query_positions", &shape)?;
    let mut x = b.constant(&shape, &vec![0.0; config.queries * config.width])?;
    for index in 0..config.decoder_layers {
        x = layer(&mut b, &format!("decoder.{index}"), config, x, queries, Some((placed_memory, memory)))?;
    }
    let vectors = b.layer_norm("decoder_norm", x)?;
    let class_logits = b.linear("class_labels_classifier", vectors, config.classes + 1)?;
    let mut x = vectors;
    for name in ["bbox_predictor.0", "bbox_predictor.1"] {
        x = b.activated_linear(name, x, config.width, Activation::Relu)?;
    }
    let box_logits = b.linear("bbox_predictor.2", x, 4)?;
    b.finish(&[class_logits, box_logits, vectors])
}

/// Positions join the queries and keys, never the values. `memory` is the encoder's keys and values.
fn layer(
    b: &mut Builder,
    name: &str,
    config: &DetrConfig,
    mut x: Wire,
    positions: Wire,
    memory: Option<(Wire, Wire)>,
) -> Result<Wire> {
    let cross = memory.map(|memory| ("encoder_attn", Some(memory)));
    for (block, source) in [("self_attn", None)].into_iter().chain(cross) {
        let (block, placed) = (format!("{name}.{block}"), b.add(x, positions)?);
        let (keys, values) = source.unwrap_or((placed, x));
        let projected = b.keys_and_values(&block, keys, values)?;
        let found = b.multi_head(&block, placed, projected, config.heads)?;
        x = b.add_and_norm(&format!("{block}_layer_norm"), x, found)?;
    }
    let change = b.feed_forward(name, x, config.hidden, Activation::Relu)?;
    b.add_and_norm(&format!("{name}.final_layer_norm"), x, change)
}

/// For each cell, sines and cosines of its row and then of its column.
fn sine_positions(rows: usize, columns: usize, width: usize) -> Vec<f32> {
    let encode = |count: usize| -> Vec<Vec<f32>> {
        let rates = (0..width / 4).map(|k| TAU / count as f32 * 10_000f32.powf(-4.0 * k as f32 / width as f32));
        let waves =
            |index: usize| rates.clone().flat_map(|rate| <[_; 2]>::from((index as f32 * rate).sin_cos())).collect();
        (1..=count).map(waves).collect()
    };
    let (rows, columns) = (encode(rows), encode(columns));
    rows.iter().flat_map(|row| columns.iter().flat_map(move |column| row.iter().chain(column))).copied().collect()
}
