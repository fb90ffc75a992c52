//! jhalak's model format: safetensors with a header tensor and a checksum. docs/models.md describes it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Matrix, Weights};

pub const FORMAT_VERSION: u32 = 1;
const HEADER: &str = "header";
const CHECKSUM: &str = "sha256";

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    architecture: String,
    config: serde_json::Value,
}

pub struct ModelFile {
    bytes: Cow<'static, [u8]>,
    data_start: usize,
    index: Metadata,
}

impl ModelFile {
    /// Checks the layout, the checksum and the format version.
    pub fn parse(bytes: Cow<'static, [u8]>) -> Result<Self> {
        let (index_bytes, index) = SafeTensors::read_metadata(&bytes).context("it is cut short or not safetensors")?;
        let file = Self { bytes, data_start: size_of::<u64>() + index_bytes, index };
        let format = file.header()?.format;
        ensure!(format == FORMAT_VERSION, "it has format {format}, and this jhalak reads format {FORMAT_VERSION}");
        let tensors: BTreeMap<_, _> = file.index.tensors().into_iter().collect();
        let found = checksum(tensors.iter().map(|(name, info)| (name, file.data(info.data_offsets))));
        let stated = file.index.metadata().as_ref().and_then(|metadata| metadata.get(CHECKSUM));
        ensure!(stated == Some(&found), "it is damaged: its checksum does not match");
        Ok(file)
    }

    pub fn config<Config: DeserializeOwned>(&self, architecture: &str) -> Result<Config> {
        let header = self.header()?;
        ensure!(header.architecture == architecture, "it holds a {} model, not {architecture}", header.architecture);
        serde_json::from_value(header.config).context("its config is not valid")
    }

    /// A tensor that holds a document, such as a tokenizer.
    pub fn document(&self, name: &str) -> Result<&[u8]> {
        Ok(self.data(self.index.info(name).with_context(|| format!("it has no tensor {name}"))?.data_offsets))
    }

    fn header(&self) -> Result<Header> {
        serde_json::from_slice(self.document(HEADER)?).context("it is damaged: its header is not valid")
    }

    fn data(&self, (start, end): (usize, usize)) -> &[u8] {
        &self.bytes[self.data_start..][start..end]
    }

    fn tensor(&self, name: &str, dtype: Dtype, shape: &[usize]) -> Result<&[u8]> {
        let info = self.index.info(name).with_context(|| format!("it has no tensor {name}"))?;
        let fits = info.dtype == dtype && info.shape == shape && !shape.contains(&0);
        ensure!(
            fits,
            "its tensor {name} is {:?} {:?}, and its config needs {dtype:?} {shape:?}",
            info.dtype,
            info.shape
        );
        Ok(self.data(info.data_offsets))
    }
}

impl Weights for ModelFile {
    fn contains(&self, name: &str) -> bool {
        self.index.info(name).is_some()
    }

    fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        Ok(floats_from_bytes(self.tensor(name, Dtype::F32, shape)?))
    }

    fn matrix(&self, name: &str, shape: &[usize]) -> Result<Matrix<'_>> {
        let values = bytemuck::cast_slice(self.tensor(name, Dtype::I8, shape)?).into();
        Ok(Matrix { values, scales: self.floats(&format!("{name}_scale"), &shape[..1])? })
    }
}

/// Collects tensors, quantizing as they come, and writes a model file.
pub struct ModelWriter {
    tensors: BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>)>,
}

impl ModelWriter {
    pub fn new(architecture: &str, config: serde_json::Value) -> Result<Self> {
        let header = serde_json::to_vec(&Header { format: FORMAT_VERSION, architecture: architecture.into(), config })?;
        Ok(Self { tensors: BTreeMap::from([(HEADER.into(), (Dtype::U8, vec![header.len()], header))]) })
    }

    /// A `weight` of two or more axes becomes int8; anything else stays float.
    pub fn add(&mut self, name: &str, shape: &[usize], floats: &[f32]) {
        let (dtype, bytes) = if name.ends_with(".weight") && shape.len() > 1 {
            let matrix = Matrix::quantize(floats, shape[0]);
            self.add(&format!("{name}_scale"), &shape[..1], &matrix.scales);
            (Dtype::I8, bytemuck::cast_slice(&matrix.values).to_vec())
        } else {
            (Dtype::F32, bytemuck::cast_slice(floats).to_vec())
        };
        self.tensors.insert(name.into(), (dtype, shape.to_vec(), bytes));
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let sum = checksum(self.tensors.iter().map(|(name, (_, _, bytes))| (name, bytes.as_slice())));
        let mut views = Vec::new();
        for (name, (dtype, shape, bytes)) in &self.tensors {
            views.push((name, TensorView::new(*dtype, shape.clone(), bytes)?));
        }
        Ok(safetensors::serialize_to_file(views, Some(HashMap::from([(CHECKSUM.into(), sum)])), path)?)
    }
}

pub fn floats_from_bytes(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

fn checksum<'a>(sorted_tensors: impl Iterator<Item = (&'a String, &'a [u8])>) -> String {
    let digest =
        sorted_tensors.fold(Sha256::new(), |digest, (name, data)| digest.chain_update(name).chain_update(data));
    hex::encode(digest.finalize())
}
