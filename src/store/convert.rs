//! Turns the hub's DETR into jhalak's format, holding one float tensor at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use safetensors::tensor::Metadata;
use serde::Deserialize;

use crate::engine::model_file::{ModelWriter, floats_from_bytes};

const BACKBONE: &str = "model.backbone.conv_encoder.model.";
const BATCH_NORM_EPSILON: f32 = 1e-5;

/// What the training package measured for the pinned weights.
#[derive(Deserialize)]
struct Calibration {
    config: serde_json::Value,
    output_scales: BTreeMap<String, f32>,
}

/// `source` must have matched its pin: its layout is trusted.
pub fn detr(source: &Path, target: &Path) -> Result<()> {
    let calibration: Calibration = serde_json::from_str(include_str!("../../models/detector.json"))?;
    let (checkpoint, mut writer) = (Checkpoint::open(source)?, ModelWriter::new("detr", calibration.config)?);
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
fn fold_batch_norm(checkpoint: &Checkpoint, name: &str, weights: &mut [f32]) -> Result<Vec<f32>> {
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

/// A float safetensors file, read on demand.
struct Checkpoint {
    file: File,
    data_start: u64,
    index: Metadata,
}

impl Checkpoint {
    fn open(path: &Path) -> Result<Self> {
        let (file, mut length) = (File::open(path)?, [0; 8]);
        file.read_exact_at(&mut length, 0)?;
        let mut index = vec![0; usize::try_from(u64::from_le_bytes(length))?];
        file.read_exact_at(&mut index, 8)?;
        Ok(Self { file, data_start: 8 + index.len() as u64, index: serde_json::from_slice(&index)? })
    }

    fn floats(&self, name: &str) -> Result<Vec<f32>> {
        let (start, end) = self.index.info(name).with_context(|| format!("no tensor {name}"))?.data_offsets;
        let mut bytes = vec![0; end - start];
        self.file.read_exact_at(&mut bytes, self.data_start + start as u64)?;
        Ok(floats_from_bytes(&bytes))
    }
}
