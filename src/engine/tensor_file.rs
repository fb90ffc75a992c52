//! A safetensors file, read one tensor at a time so that it is never whole in memory.

use std::borrow::Cow;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use safetensors::tensor::{Metadata, TensorInfo};

const NOT_WHOLE: &str = "it is cut short or not safetensors";
const MOST_INDEX_BYTES: u64 = 16 << 20;

enum Storage {
    Disk(File),
    Embedded(&'static [u8]),
}

impl Storage {
    fn read(&self, start: usize, end: usize) -> Result<Cow<'static, [u8]>> {
        match self {
            Self::Embedded(bytes) => Ok(bytes.get(start..end).context(NOT_WHOLE)?.into()),
            Self::Disk(file) => {
                let mut bytes = vec![0; end - start];
                file.read_exact_at(&mut bytes, start as u64)?;
                Ok(bytes.into())
            }
        }
    }
}

pub struct TensorFile {
    storage: Storage,
    data_start: usize,
    pub index: Metadata,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        Self::new(file.metadata()?.len(), Storage::Disk(file))
    }

    pub fn embedded(bytes: &'static [u8]) -> Result<Self> {
        Self::new(bytes.len() as u64, Storage::Embedded(bytes))
    }

    fn new(file_bytes: u64, storage: Storage) -> Result<Self> {
        ensure!(file_bytes >= 8, NOT_WHOLE);
        let index_bytes = u64::from_le_bytes(storage.read(0, 8)?[..].try_into()?);
        ensure!(index_bytes <= MOST_INDEX_BYTES.min(file_bytes - 8), NOT_WHOLE);
        let data_start = 8 + index_bytes as usize;
        let index: Metadata = serde_json::from_slice(&storage.read(8, data_start)?).context(NOT_WHOLE)?;
        ensure!(index.data_len() as u64 == file_bytes - data_start as u64, NOT_WHOLE);
        Ok(Self { storage, data_start, index })
    }

    pub fn info(&self, name: &str) -> Result<&TensorInfo> {
        self.index.info(name).with_context(|| format!("it has no tensor {name}"))
    }

    pub fn bytes(&self, name: &str) -> Result<Cow<'static, [u8]>> {
        let (start, end) = self.info(name)?.data_offsets;
        self.storage.read(self.data_start + start, self.data_start + end)
    }

    /// The tensor must be F32.
    pub fn floats(&self, name: &str) -> Result<Vec<f32>> {
        Ok(self.bytes(name)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }
}
