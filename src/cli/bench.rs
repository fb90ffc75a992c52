use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::config::ModelConfig;
use crate::engine::kernels::Kernel;
use crate::pipeline::{Models, Timing, time_stages};

#[derive(clap::Args)]
pub struct Options {
    /// Timed runs of each stage; the median is printed
    #[arg(long, default_value_t = 11, value_name = "N")]
    runs: usize,
}

pub fn main(options: &Options, config: &ModelConfig) -> Result<ExitCode> {
    let started = Instant::now();
    let models = Models::load(config)?;
    let load_time = started.elapsed();
    let timings = time_stages(&models, options.runs)?;

    let mut out = io::stdout();
    writeln!(out, "{:?} on {} threads, {} kernels", config.precision, config.threads, Kernel::best().name)?;
    let mut row = |stage: &str, time: Duration| writeln!(out, "{stage:12} {:8.1} ms", time.as_secs_f64() * 1e3);
    row("load", load_time)?;
    timings.iter().try_for_each(|Timing { stage, median }| row(stage, *median))?;
    row("whole clip", timings.iter().map(|timing| timing.median).sum())?;
    writeln!(out, "{:12} {:8.1} MB", "peak memory", peak_memory_bytes()? / 1e6)?;
    Ok(ExitCode::SUCCESS)
}

fn peak_memory_bytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let field =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("the kernel reports no peak memory")?;
    Ok(field.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}
