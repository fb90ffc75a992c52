//! The R3 transformer (Akbari et al. 2020, arXiv:2011.09530): T5 with a quantized role branch in every attention.

mod graphs;
mod positions;

use anyhow::{Result, ensure};
use serde::Deserialize;

use self::positions::{DistanceBias, Positions};
use super::Object;
use crate::engine::search::Decoder;
use crate::engine::{Builder, Graph, KvCache, Matrix, Precision, Value, Weights, floats, value};

#[derive(Clone, Debug, Deserialize)]
pub struct R3Config {
    pub width: usize,
    pub heads: usize,
    pub hidden: usize,
    pub encoder_layers: usize,
    pub decoder_layers: usize,
    /// Rows in each dictionary.
    pub roles: usize,
    pub distance_buckets: usize,
    pub time_buckets: usize,
    /// Along each side of the grids for a box's centre and size.
    pub box_cells: usize,
    pub most_words: usize,
    pub classes: usize,
    pub appearance_width: usize,
}

pub struct R3 {
    pub config: R3Config,
    grid_embedder: Graph,
    object_embedder: Graph,
    encoder: Graph,
    decoder: Graph,
    positions: Positions,
    object_classes: Matrix,
    words: Matrix,
    word_times: Matrix,
    encoder_bias: DistanceBias,
    decoder_bias: DistanceBias,
    cross_bias: DistanceBias,
}

impl R3 {
    /// `grid_shape` is SlowFast's `[time, rows, columns, channels]`.
    pub fn new(
        weights: &dyn Weights,
        config: R3Config,
        grid_shape: [usize; 4],
        vocabulary: usize,
        precision: Precision,
    ) -> Result<Self> {
        let builder = || Builder::new(weights, precision);
        let bias = |name, causal| DistanceBias::new(weights, name, &config, causal);
        Ok(Self {
            encoder_bias: bias("encoder_bias", false)?,
            decoder_bias: bias("decoder_bias", true)?,
            cross_bias: bias("cross_bias", false)?,
            grid_embedder: graphs::grid_embedder(builder(), &config, grid_shape[3])?,
            object_embedder: graphs::object_embedder(builder(), &config)?,
            encoder: graphs::encoder(builder(), &config)?,
            decoder: graphs::decoder(builder(), &config, vocabulary)?,
            positions: Positions::new(weights, &config, grid_shape)?,
            object_classes: weights.table("object_class", config.classes, config.width)?,
            words: weights.table("words", vocabulary, config.width)?,
            word_times: weights.table("word_time", config.most_words, config.width)?,
            config,
        })
    }

    /// Encodes a clip's grid tokens and objects, and returns a decoder for `Search`.
    pub fn decoder(&self, grid: Value, objects: &[Object]) -> Result<impl Decoder + use<'_>> {
        let (width, tokens) = (self.config.width, grid.shape()[0] + objects.len());
        let embedded = value(&[tokens, width], &self.embed(grid, objects)?)?;
        let positions = value(&[tokens, width], &self.positions.of_tokens(objects))?;
        let memories = self.encoder.run(vec![embedded, positions, self.encoder_bias.between(0..tokens, tokens)?])?;
        let mut cache = KvCache::new(&self.decoder)?;
        Ok(move |parents: &[usize], words: &[usize]| {
            let now = cache.position();
            let inputs = [
                self.words.rows(words)?,
                self.word_times.rows(&[now])?,
                self.decoder_bias.between(now..now + 1, now + 1)?,
                self.cross_bias.between(now..now + 1, tokens)?,
            ];
            cache.step(parents, inputs.into_iter().chain(memories.iter().cloned()).collect())
        })
    }

    fn embed(&self, grid: Value, objects: &[Object]) -> Result<Vec<f32>> {
        let mut tokens = floats(&self.grid_embedder.run(vec![grid])?[0])?.to_vec();
        if objects.is_empty() {
            return Ok(tokens);
        }
        let (count, appearance_width) = (objects.len(), self.config.appearance_width);
        let mut appearances = vec![0.0; count * appearance_width];
        for (object, row) in objects.iter().zip(appearances.chunks_mut(appearance_width)) {
            ensure!([0, row.len()].contains(&object.appearance.len()), "the captioner was made for another detector");
            row[..object.appearance.len()].copy_from_slice(&object.appearance);
        }
        let classes: Vec<_> = objects.iter().map(|object| object.class.id).collect();
        let measures: Vec<_> = objects.iter().flat_map(Object::measures).collect();
        let inputs = vec![
            self.object_classes.rows(&classes)?,
            value(&[count, Object::MEASURES], &measures)?,
            value(&[count, appearance_width], &appearances)?,
        ];
        tokens.extend(floats(&self.object_embedder.run(inputs)?[0])?);
        Ok(tokens)
    }
}
