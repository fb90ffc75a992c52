//! The translation network: a BERT encoder and a shallow pre-norm decoder.

use anyhow::Result;
use serde::Deserialize;

use crate::engine::search::Decoder;
use crate::engine::{Activation, Builder, Graph, KvCache, Matrix, Precision, Weights, Wire};

#[derive(Clone, Debug, Deserialize)]
pub struct VitaConfig {
    pub source_vocabulary: usize,
    pub target_vocabulary: usize,
    pub width: usize,
    pub encoder_heads: usize,
    pub encoder_hidden: usize,
    pub encoder_layers: usize,
    pub decoder_heads: usize,
    pub decoder_hidden: usize,
    pub decoder_layers: usize,
    pub positions: usize,
}

pub struct Vita {
    pub config: VitaConfig,
    encoder: Graph,
    decoder: Graph,
    source_words: Matrix,
    source_positions: Matrix,
    target_words: Matrix,
    target_positions: Matrix,
}

impl Vita {
    pub fn new(weights: &dyn Weights, config: VitaConfig, precision: Precision) -> Result<Self> {
        let table = |name, rows| weights.table(name, rows, config.width);
        Ok(Self {
            source_words: table("source_words", config.source_vocabulary)?,
            source_positions: table("source_positions", config.positions)?,
            target_words: table("target_words", config.target_vocabulary)?,
            target_positions: table("target_positions", config.positions)?,
            encoder: encoder(Builder::new(weights, precision), &config)?,
            decoder: decoder(Builder::new(weights, precision), &config)?,
            config,
        })
    }

    /// Encodes `source` and returns a decoder for `Search`.
    pub fn decoder(&self, source: &[usize]) -> Result<impl Decoder + use<'_>> {
        let positions = self.source_positions.rows(&Vec::from_iter(0..source.len()))?;
        let memories = self.encoder.run(vec![self.source_words.rows(source)?, positions])?;
        let mut cache = KvCache::new(&self.decoder)?;
        Ok(move |parents: &[usize], words: &[usize]| {
            let inputs = [self.target_words.rows(words)?, self.target_positions.rows(&[cache.position()])?];
            cache.step(parents, inputs.into_iter().chain(memories.iter().cloned()).collect())
        })
    }
}

/// Takes word and position embeddings; gives each decoder layer's cross-attention keys and values.
fn encoder(mut b: Builder, config: &VitaConfig) -> Result<Graph> {
    let (words, positions) = (b.rows_input("tokens", config.width)?, b.rows_input("tokens", config.width)?);
    let mut x = b.add_and_norm("source_norm", words, positions)?;
    for index in 0..config.encoder_layers {
        let (layer, block) = (format!("encoder.{index}"), format!("encoder.{index}.self_attn"));
        let projected = b.keys_and_values(&block, x, x)?;
        let found = b.multi_head(&block, x, projected, config.encoder_heads)?;
        x = b.add_and_norm(&format!("{block}_layer_norm"), x, found)?;
        let change = b.feed_forward(&layer, x, config.encoder_hidden, Activation::Gelu)?;
        x = b.add_and_norm(&format!("{layer}.final_layer_norm"), x, change)?;
    }
    let mut memories = Vec::new();
    for index in 0..config.decoder_layers {
        memories.extend(b.keys_and_values(&format!("decoder.{index}.encoder_attn"), x, x)?);
    }
    b.finish(&memories)
}

/// One step. Takes each hypothesis's last word, the position, and the encoder's outputs.
fn decoder(mut b: Builder, config: &VitaConfig) -> Result<Graph> {
    let (words, position) = (b.rows_input("hypotheses", config.width)?, b.input(&[1.into(), config.width.into()])?);
    let mut x = b.add_and_norm("target_norm", words, position)?;
    for index in 0..config.decoder_layers {
        let (layer, block) = (format!("decoder.{index}"), format!("decoder.{index}.self_attn"));
        x = attention(&mut b, &block, config, x, |b, normed| {
            let [keys, values] = b.keys_and_values(&block, normed, normed)?;
            Ok([b.cached(keys)?, b.cached(values)?])
        })?;
        x = attention(&mut b, &format!("{layer}.encoder_attn"), config, x, |b, _| {
            Ok([b.rows_input("tokens", config.width)?, b.rows_input("tokens", config.width)?])
        })?;
        let normed = b.layer_norm(&format!("{layer}.final_layer_norm"), x)?;
        let change = b.feed_forward(&layer, normed, config.decoder_hidden, Activation::Relu)?;
        x = b.add(x, change)?;
    }
    let x = b.layer_norm("decoder_norm", x)?;
    let logits = b.linear("target_words", x, config.target_vocabulary)?;
    b.finish(&[logits])
}

/// A pre-norm residual block. `memory` gives its keys and values, from the normalized input if need be.
fn attention(
    b: &mut Builder,
    name: &str,
    config: &VitaConfig,
    x: Wire,
    memory: impl FnOnce(&mut Builder, Wire) -> Result<[Wire; 2]>,
) -> Result<Wire> {
    let normed = b.layer_norm(&format!("{name}_layer_norm"), x)?;
    let projected = memory(b, normed)?;
    let found = b.multi_head(name, normed, projected, config.decoder_heads)?;
    b.add(x, found)
}
