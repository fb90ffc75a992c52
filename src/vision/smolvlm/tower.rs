//! The vision tower (SigLIP) and the connector: a picture to tokens that the language model can read.

use anyhow::{Result, ensure};
use image::RgbImage;

use super::SmolVlmConfig;
use crate::engine::{Activation, Builder, Graph, Precision, Weights, floats, value};

pub struct Tower {
    pub side_px: u32,
    patch_px: usize,
    /// Each patch's column and row. Those of one image token are together, so the connector's shuffle is a reshape.
    patches: Vec<(usize, usize)>,
    encoder: Graph,
    connector: Graph,
}

impl Tower {
    pub fn new(weights: &dyn Weights, config: &SmolVlmConfig, precision: Precision) -> Result<Self> {
        let (vision, merged) = (&config.vision_config, config.scale_factor);
        let fits =
            (1..=2048).contains(&vision.image_size) && vision.image_size.is_multiple_of(vision.patch_size * merged);
        ensure!(fits, "its image size is not a whole number of tokens");
        let (side, width) = (vision.image_size / vision.patch_size, vision.hidden_size);
        let mut patches: Vec<_> = (0..side * side).map(|index| (index % side, index / side)).collect();
        patches.sort_by_key(|(column, row)| (row / merged, column / merged));

        let mut b = Builder::new(weights, precision);
        let pixels = b.input(&[patches.len().into(), (3 * vision.patch_size * vision.patch_size).into()])?;
        let table = weights.table("vision_model.embeddings.position_embedding", patches.len(), width)?;
        let positions: Vec<_> = patches.iter().flat_map(|(column, row)| table.row(row * side + column)).collect();
        let positions = b.constant(&[patches.len(), width], &positions)?;
        let embedded = b.linear("vision_model.embeddings.patch_embedding", pixels, width)?;
        let mut x = b.add(embedded, positions)?;
        for index in 0..vision.num_hidden_layers {
            let part = |part: &str| format!("vision_model.encoder.layers.{index}.{part}");
            let normed = b.layer_norm_with(&part("layer_norm1"), x, vision.layer_norm_eps)?;
            let projected = b.keys_and_values(&part("self_attn"), normed, normed)?;
            let found = b.multi_head(&part("self_attn"), normed, projected, vision.num_attention_heads)?;
            x = b.add(x, found)?;
            let normed = b.layer_norm_with(&part("layer_norm2"), x, vision.layer_norm_eps)?;
            let change = b.feed_forward(&part("mlp"), normed, vision.intermediate_size, Activation::Gelu)?;
            x = b.add(x, change)?;
        }
        let x = b.layer_norm_with("vision_model.post_layernorm", x, vision.layer_norm_eps)?;
        let grouped = b.split_axis(x, 0, merged * merged)?;
        let grouped = b.merge_axes(grouped, 1, 2)?;
        let encoder = b.finish(&[grouped])?;

        let mut b = Builder::new(weights, precision).with_fine_inputs();
        let grouped = b.rows_input("tokens", merged * merged * width)?;
        let tokens = b.linear("connector.modality_projection.proj", grouped, config.text_config.hidden_size)?;
        let (side_px, patch_px) = (vision.image_size as u32, vision.patch_size);
        Ok(Self { side_px, patch_px, patches, encoder, connector: b.finish(&[tokens])? })
    }

    /// `[tokens, the language model's width]`, from a square of `side_px`.
    pub fn tokens(&self, picture: &RgbImage) -> Result<Vec<f32>> {
        ensure!(picture.dimensions() == (self.side_px, self.side_px), "the picture was not resized for SmolVLM2");
        let (patch_px, mut pixels) = (self.patch_px, Vec::with_capacity(picture.len()));
        for (column, row) in &self.patches {
            for (channel, y) in (0..3 * patch_px).map(|line| (line / patch_px, row * patch_px + line % patch_px)) {
                let line = &picture.as_raw()[3 * (y * self.side_px as usize + column * patch_px)..][..3 * patch_px];
                pixels.extend(line[channel..].iter().step_by(3).map(|&byte| f32::from(byte) / 127.5 - 1.0));
            }
        }
        let grouped = self.encoder.run(vec![value(&[self.patches.len(), 3 * patch_px * patch_px], &pixels)?])?;
        Ok(floats(&self.connector.run(grouped)?[0])?.to_vec())
    }
}
