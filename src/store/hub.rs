//! Resumable, verified downloads from the Hugging Face hub.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use ureq::http::StatusCode;
use ureq::tls::{RootCerts, TlsConfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A mirror may fetch the whole file before it answers.
const STALL_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Clone, Debug, Deserialize)]
pub struct Pin {
    pub repo: String,
    pub revision: String,
    pub file: String,
    pub bytes: u64,
    pub sha256: String,
}

impl Pin {
    pub fn detector() -> Self {
        #[derive(Deserialize)]
        struct Pins {
            detector: Pin,
        }
        toml::from_str::<Pins>(include_str!("../../models/pins.toml")).expect("valid pins").detector
    }
}

pub struct Hub {
    endpoint: String,
    agent: ureq::Agent,
}

impl Hub {
    pub fn from_environment() -> Self {
        let named = std::env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
        Self::new(named.as_deref().unwrap_or("https://huggingface.co"))
    }

    pub fn new(endpoint: &str) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crate::tls::provider());
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(STALL_TIMEOUT));
        Self { endpoint: endpoint.trim_end_matches('/').into(), agent: config.build().into() }
    }

    /// Completes the file at `path`, carrying on from whatever is there, for as long as attempts make progress.
    pub fn fetch(&self, pin: &Pin, path: &Path) -> Result<()> {
        let mut file = OpenOptions::new().create(true).append(true).read(true).open(path)?;
        log::info!("downloading {} ({} MB)", pin.repo, pin.bytes / 1_000_000);
        let progress = ProgressBar::new(pin.bytes)
            .with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}")?);
        loop {
            let had_bytes = file.metadata()?.len();
            if had_bytes >= pin.bytes {
                break;
            }
            let outcome = self.fetch_rest(pin, &mut file, had_bytes, &progress);
            if file.metadata()?.len() <= had_bytes {
                outcome?;
                bail!("the server stopped after {had_bytes} of {} bytes", pin.bytes);
            }
        }
        progress.finish_and_clear();
        let matches = sha256(&mut file)? == pin.sha256;
        if !matches {
            fs::remove_file(path)?;
        }
        ensure!(matches, "the download did not match its pinned SHA-256 and was deleted");
        Ok(())
    }

    fn fetch_rest(&self, pin: &Pin, file: &mut File, had_bytes: u64, progress: &ProgressBar) -> Result<()> {
        let url = format!("{}/{}/resolve/{}/{}", self.endpoint, pin.repo, pin.revision, pin.file);
        let response = self.agent.get(url).header("Range", format!("bytes={had_bytes}-")).call()?;
        // A server that ignores the range starts again from the first byte.
        let start = if response.status() == StatusCode::PARTIAL_CONTENT { had_bytes } else { 0 };
        file.set_len(start)?;
        progress.set_position(start);
        io::copy(&mut progress.wrap_read(response.into_body().into_reader().take(pin.bytes - start)), file)?;
        Ok(())
    }
}

fn sha256(file: &mut File) -> io::Result<String> {
    let (mut digest, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    file.rewind()?;
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(digest.finalize())),
            count => digest.update(&buffer[..count]),
        }
    }
}
