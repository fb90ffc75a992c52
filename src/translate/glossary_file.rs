//! A glossary that follows its file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Glossary;
use crate::sync::lock;

/// Changes when the file is written or replaced.
type Stamp = Option<[i64; 4]>;

#[derive(Default)]
pub struct GlossaryFile {
    path: Option<PathBuf>,
    last_read: Mutex<(Stamp, Arc<Glossary>)>,
}

impl GlossaryFile {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { last_read: Mutex::new((stamp(path), Arc::new(Glossary::read(path)?))), path: Some(path.into()) })
    }

    /// If the file has changed for the worse, the last good glossary stays.
    pub fn current(&self) -> Arc<Glossary> {
        let (read_stamp, glossary) = &mut *lock(&self.last_read);
        if let Some(path) = self.path.as_deref()
            && std::mem::replace(read_stamp, stamp(path)) != *read_stamp
        {
            match Glossary::read(path) {
                Ok(changed) => *glossary = Arc::new(changed),
                Err(error) => log::warn!("{error:#}; keeping the glossary as it was"),
            }
        }
        Arc::clone(glossary)
    }
}

fn stamp(path: &Path) -> Stamp {
    let facts = path.metadata().ok()?;
    Some([facts.ctime(), facts.ctime_nsec(), facts.len().cast_signed(), facts.ino().cast_signed()])
}
