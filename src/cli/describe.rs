use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::config::{DEFAULT_NAME, ModelConfig};
use crate::pipeline::{self, Models, Stamper};
use crate::sink::Stdout;

#[derive(clap::Args)]
pub struct Options {
    /// Photos (JPEG, PNG, WebP) or clips
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print one JSON event for each file
    #[arg(long)]
    json: bool,
}

pub fn main(options: &Options, config: &ModelConfig) -> Result<ExitCode> {
    let (models, stdout) = (Models::load(config)?, Stdout { json: options.json });
    let (mut stamper, mut status) = (Stamper::new(DEFAULT_NAME, None, jiff::Timestamp::now)?, ExitCode::SUCCESS);
    for file in &options.files {
        let (event, error) = pipeline::describe(&file.as_path().into(), &models, &mut stamper)?;
        if error.is_none() || options.json {
            stdout.print(&event)?;
        }
        if let Some(error) = error {
            super::report(&error);
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}
