use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::config::{ModelConfig, RunConfig};
use crate::desk::Desk;
use crate::pipeline::{self, Feed, Models, Outputs, Overflow, Run, Stamper};
use crate::sink::{Mqtt, Serial, Sink, Stdout};
use crate::source::{Looped, Opening, Paced, Source};

pub fn main(config: RunConfig, models: &ModelConfig) -> Result<ExitCode> {
    let desk = Arc::new(Desk::default());
    // Mistakes in the call surface before any download does.
    let feed = feed(&config, &desk)?;
    let stamper = Stamper::new(&config.name, Some(&config.state_folder), jiff::Timestamp::now)?;
    let outputs = outputs(&config, &desk)?;
    let models = Arc::new(Models::load(models)?);
    let overflow = if config.realtime || config.source.is_live() { Overflow::DropOldest } else { Overflow::Wait };
    desk.stop.on_signals()?;
    pipeline::run(Run { feed, models, interests: config.interests, outputs, stamper, overflow, desk })?;
    Ok(ExitCode::SUCCESS)
}

fn feed(config: &RunConfig, desk: &Desk) -> Result<Feed> {
    let (address, name, clock) = (config.source.clone(), config.source.to_string(), Arc::new(Instant::now()));
    let (mjpeg_rate_hz, camera_format) = (config.mjpeg_rate_hz, config.camera_format.clone());
    let opening = Opening { mjpeg_rate_hz, camera_format, stop: desk.stop.clone() };
    let open = move || address.open(&opening);
    let opened = match open() {
        lost @ Err(_) if config.waits_for_devices && config.source.is_live() => lost,
        opened => Ok(opened.with_context(|| format!("cannot read {name}"))?),
    };
    if config.source.is_live() {
        return Ok(Feed { name, opened, reopen: Some(Box::new(open)), clock });
    }
    let source: Box<dyn Source> = if config.looped { Box::new(Looped::new(opened?, open)) } else { opened? };
    let source = if config.realtime { Box::new(Paced::new(source)) } else { source };
    Ok(Feed { name, opened: Ok(source), reopen: None, clock })
}

fn outputs(config: &RunConfig, desk: &Arc<Desk>) -> Result<Outputs> {
    let mut sinks: Vec<Box<dyn Sink>> = vec![Box::new(Stdout { json: config.json })];
    if let Some(serial) = Serial::open(&config.serial, config.waits_for_devices, desk)? {
        sinks.push(Box::new(serial));
    }
    Ok(Outputs { mqtt: Mqtt::start(&config.mqtt, &config.name, &config.state_folder, desk)?, sinks })
}
