//! Turns hub checkpoints into jhalak's format, holding one float tensor at a time.
//!
//! `source` is a folder of files that matched their pins, so their layout is trusted.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use crate::engine::TensorFile;
use crate::engine::model_file::ModelWriter;

const CHECKPOINT: &str = "model.safetensors";
const BACKBONE: &str = "model.backbone.conv_encoder.model.";
const BATCH_NORM_EPSILON: f32 = 1e-5;

/// What the training package measured for the pinned weights.
#[derive(Deserialize)]
struct Calibration {
    config: serde_json::Value,
    output_scales: BTreeMap<String, f32>,
}

pub fn smolvlm(source: &Path, target: &Path) -> Result<()> {
    let mut writer = ModelWriter::new("smolvlm", serde_json::from_slice(&fs::read(source.join("config.json"))?)?)?;
    writer.add_document("tokenizer", fs::read(source.join("tokenizer.json"))?);
    let checkpoint = TensorFile::open(&source.join(CHECKPOINT))?;
    // In the file's order, which has the two largest tensors early, while little else is held.
    for name in checkpoint.index.offset_keys() {
        // The patch embedding is a convolution whose windows do not overlap: a linear layer.
        let shape = match checkpoint.info(&name)?.shape[..] {
            [outputs, inputs, height, width] => vec![outputs, inputs * height * width],
            ref shape => shape.to_vec(),
        };
        writer.add(name.trim_start_matches("model."), &shape, &checkpoint.floats(&name)?);
    }
    writer.write(target)
}

pub fn detr(source: &Path, target: &Path) -> Result<()> {
    let calibration: Calibration = serde_json::from_str(include_str!("../../models/detector.json"))?;
    let (checkpoint, mut writer) =
        (TensorFile::open(&source.join(CHECKPOINT))?, ModelWriter::new("detr", calibration.config)?);
    for (name, scale) in calibration.output_scales {
        writer.add(&name, &[1], &[scale]);
    }
    for (name, info) in checkpoint.index.tensors() {
        let shape = info.shape.as_slice();
        match (name.strip_prefix(BACKBONE), shape) {
            (Some(local), &[outputs, inputs, height, width]) => {
                let layer = local.trim_end_matches(".weight");
                let norm = layer.replace("conv", "bn").replace("downsample.0", "downsample.1");
                let mut weights = channels_last(&checkpoint.floats(&name)?, inputs, height * width);
                let biases = fold_batch_norm(&checkpoint, &format!("{BACKBONE}{norm}"), &mut weights)?;
                let layer = layer.replace("downsample.0", "downsample");
                writer.add(&format!("backbone.{layer}.weight"), &[outputs, 1, height, width, inputs], &weights);
                writer.add(&format!("backbone.{layer}.bias"), &[outputs], &biases);
            }
            // A batch norm, folded in above.
            (Some(_), _) => {}
            (None, &[outputs, inputs, 1, 1]) => {
                writer.add(&our_name(&name), &[outputs, 1, 1, 1, inputs], &checkpoint.floats(&name)?)
            }
            (None, _) => writer.add(&our_name(&name), shape, &checkpoint.floats(&name)?),
        }
    }
    writer.write(target)
}

fn our_name(hub_name: &str) -> String {
    let name = hub_name.trim_start_matches("model.").replace(".layers.", ".").replace(".layernorm", "_norm");
    name.replace("query_position_embeddings.weight", "query_positions")
}

/// `[outputs, inputs, taps]` to `[outputs, taps, inputs]`.
fn channels_last(weights: &[f32], inputs: usize, taps: usize) -> Vec<f32> {
    let filters = weights.chunks(inputs * taps);
    filters.flat_map(|filter| (0..inputs * taps).map(|index| filter[index % inputs * taps + index / inputs])).collect()
}

/// Scales `weights` by the norm's gains and returns its biases.
fn fold_batch_norm(checkpoint: &TensorFile, name: &str, weights: &mut [f32]) -> Result<Vec<f32>> {
    let part = |part: &str| checkpoint.floats(&format!("{name}.{part}"));
    let (gains, mut biases) = (part("weight")?, part("bias")?);
    let (means, variances) = (part("running_mean")?, part("running_var")?);
    for (channel, filter) in weights.chunks_mut(weights.len() / gains.len()).enumerate() {
        let gain = gains[channel] / (variances[channel] + BATCH_NORM_EPSILON).sqrt();
        filter.iter_mut().for_each(|weight| *weight *= gain);
        biases[channel] -= means[channel] * gain;
    }
    Ok(biases)
}
