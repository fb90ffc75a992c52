use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::WrongCall;
use crate::config::{CaptionerName, DEFAULT_NAME, ModelConfig};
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
    /// Answer this question about each file, with SmolVLM2
    #[arg(long, value_name = "QUESTION", conflicts_with = "prompt")]
    pub ask: Option<String>,
    /// Show the roles that R3 chose for each word
    #[arg(long)]
    roles: bool,
}

pub fn main(options: &Options, config: &ModelConfig) -> Result<ExitCode> {
    if options.roles && config.captioner == CaptionerName::Smolvlm {
        return Err(anyhow!("--roles needs --captioner r3 or both").context(WrongCall));
    }
    let mut models = Models::load(config)?;
    models.shows_roles = options.roles;
    let (mut stamper, mut status) = (Stamper::new(DEFAULT_NAME, None, jiff::Timestamp::now)?, ExitCode::SUCCESS);
    // It draws only on a terminal.
    let progress = ProgressBar::new(options.files.len() as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} {eta}")?)
        .with_finish(ProgressFinish::AndClear);
    let stdout = Stdout { json: options.json, progress: progress.clone() };
    for file in progress.wrap_iter(options.files.iter()) {
        pipeline::describe(&file.as_path().into(), &models, &mut stamper, |event, error| {
            if let Some(error) = &error {
                progress.suspend(|| super::report(error));
                status = ExitCode::FAILURE;
            }
            if error.is_none() || options.json { stdout.print(&event) } else { Ok(()) }
        })?;
    }
    Ok(status)
}
