use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::value_parser;
use serde::Serialize;

use super::WrongCall;
use crate::config::{Device, ModelConfig};
use crate::engine::kernels::Kernel;
use crate::engine::{Precision, gpu};
use crate::pipeline::Models;
use crate::pipeline::bench::{Checked, Live, Stages, check_gpu, peak_memory_bytes, time_stages, watch_live};
use crate::source::Address;

#[derive(clap::Args)]
pub struct Options {
    /// Time the stages on this recording's first clip, not on a pan across a sample photo
    file: Option<PathBuf>,
    /// Timed runs of each stage; the median is printed
    #[arg(long, default_value_t = 11, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    runs: u16,
    /// Also watch this many two-second clips at a camera's pace, changing and then still
    #[arg(long, value_name = "CLIPS", value_parser = value_parser!(u32).range(1..=1000))]
    live: Option<u32>,
    /// An integer kernel other than this CPU's fastest
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Compare the GPU with the CPU on every architecture, from seeded weights, and time it
    #[arg(long, conflicts_with_all = ["file", "live", "kernel"])]
    check: bool,
    /// Print one JSON object, with the stages' answers
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    kernel: &'static str,
    load_ms: f64,
    #[serde(flatten)]
    stages: Stages,
    live: Option<Live>,
    peak_memory_mb: f64,
}

pub fn main(options: &Options, config: &ModelConfig) -> Result<ExitCode> {
    if options.check {
        return check(options, config);
    }
    options.kernel.as_deref().map(Kernel::choose).transpose().context(WrongCall)?;
    let started = Instant::now();
    let models = Arc::new(Models::load(config)?);
    let report = Report {
        kernel: Kernel::chosen().name,
        load_ms: started.elapsed().as_secs_f64() * 1e3,
        stages: time_stages(&models, options.file.as_deref().map(Address::from).as_ref(), options.runs.into())?,
        live: options.live.map(|clips| watch_live(&models, clips)).transpose()?,
        peak_memory_mb: peak_memory_bytes()? as f64 / 1e6,
    };
    match options.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?,
        false => print(&report, models.precision, config.threads)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn check(options: &Options, config: &ModelConfig) -> Result<ExitCode> {
    if config.device == Some(Device::Cpu) {
        return Err(anyhow!("--check is for the GPU").context(WrongCall));
    }
    let (gpu, mut out) = (gpu::start().context("cannot use the GPU")?, io::stdout());
    let stages = check_gpu(options.runs.into())?;
    if options.json {
        writeln!(out, "{}", serde_json::json!({"gpu": gpu, "stages": stages}))?;
    } else {
        writeln!(out, "{gpu}\n{:14} {:>9} {:>8}  left on the CPU", "stage", "ms", "error")?;
        for Checked { stage, gpu_ms, error, fallbacks } in &stages {
            let fallbacks = if fallbacks.is_empty() { "nothing".into() } else { fallbacks.join(", ") };
            writeln!(out, "{stage:14} {gpu_ms:9.1} {:7.3}%  {fallbacks}", 100.0 * error)?;
        }
    }
    let most_percent = 100.0 * gpu::MOST_ERROR;
    ensure!(
        stages.iter().all(Checked::passes),
        "a stage is over {most_percent}% from the CPU's result, or is partly on the CPU"
    );
    Ok(ExitCode::SUCCESS)
}

fn print(report: &Report, precision: Precision, threads: usize) -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{precision:?} on {threads} threads, {} kernels", report.kernel)?;
    let mut row = |name: &str, figure: f64, unit: &str| writeln!(out, "{name:12} {figure:8.1} {unit}");
    row("load", report.load_ms, "ms")?;
    report.stages.median_ms.iter().try_for_each(|&(stage, median)| row(stage, median, "ms"))?;
    if let Some(live) = &report.live {
        for (name, delay_ms) in [("tags", live.tags_p95_ms), ("Hindi", live.hindi_p95_ms)] {
            delay_ms.map(|delay| row(name, delay, "ms after the last frame, 95th percentile")).transpose()?;
        }
        row("still scene", live.still_percent_of_a_core, "% of a core")?;
    }
    row("peak memory", report.peak_memory_mb, "MB")
}
