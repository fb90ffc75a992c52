use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

use crate::config::{ModelConfig, RunConfig};
use crate::desk::Desk;
use crate::pipeline::{self, Feed, Models, Outputs, Overflow, Run, Stamper};
use crate::sink::{Mqtt, Serial, Sink, Speaker, Stdout, Subtitles, Web};
use crate::source::{Address, Looped, Opening, Paced, Source};

pub fn main(config: RunConfig, models: &ModelConfig) -> Result<ExitCode> {
    let desk = Arc::new(Desk::default());
    // Mistakes in the call surface before any download does.
    let feed = config.source.as_ref().map(|address| feed(address, &config, &desk)).transpose()?;
    let stamper = Stamper::new(&config.name, Some(&config.state_folder), jiff::Timestamp::now)?;
    let outputs = outputs(&config, &desk)?;
    if let Some(feed) = feed {
        let models = Arc::new(Models::load(models)?);
        let overflow = if config.realtime || feed.reopen.is_some() { Overflow::DropOldest } else { Overflow::Wait };
        desk.stop.on_signals()?;
        pipeline::run(Run { feed, models, interests: config.interests, outputs, stamper, overflow, desk })?;
    } else {
        let translator = pipeline::load_translator(models)?;
        desk.stop.on_signals()?;
        pipeline::serve(&translator, outputs, stamper, &desk)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn feed(address: &Address, config: &RunConfig, desk: &Desk) -> Result<Feed> {
    let (is_live, name, clock) = (address.is_live(), address.to_string(), Arc::new(Instant::now()));
    let (mjpeg_rate_hz, camera_format) = (config.mjpeg_rate_hz, config.camera_format.clone());
    let opening = Opening { mjpeg_rate_hz, camera_format, stop: desk.stop.clone() };
    let address = address.clone();
    let open = move || address.open(&opening);
    let opened = match open() {
        lost @ Err(_) if config.waits_for_devices && is_live => lost,
        opened => Ok(opened.with_context(|| format!("cannot read {name}"))?),
    };
    if is_live {
        return Ok(Feed { name, opened, reopen: Some(Box::new(open)), clock });
    }
    let source: Box<dyn Source> = if config.looped { Box::new(Looped::new(opened?, open)) } else { opened? };
    let source = if config.realtime { Box::new(Paced::new(source)) } else { source };
    Ok(Feed { name, opened: Ok(source), reopen: None, clock })
}

fn outputs(config: &RunConfig, desk: &Arc<Desk>) -> Result<Outputs> {
    let progress = progress(config)?;
    let mut sinks: Vec<Box<dyn Sink>> = vec![Box::new(Stdout { json: config.json, progress: progress.clone() })];
    if let Some(serial) = Serial::open(&config.serial, config.waits_for_devices, desk)? {
        sinks.push(Box::new(serial));
    }
    if let Some(path) = &config.subtitles {
        sinks.push(Box::new(Subtitles::create(path, config.subtitle_languages, progress, desk)?));
    }
    if config.speech.speak {
        sinks.push(Box::new(Speaker::start(&config.speech, desk)?));
    }
    let zones = config.source.as_ref().map(|_| &config.interests.framing.zones);
    if let Some(web) = Web::start(&config.web, &config.speech, zones, desk)? {
        sinks.push(Box::new(web));
    }
    Ok(Outputs { mqtt: Mqtt::start(&config.mqtt, &config.name, &config.state_folder, desk)?, sinks })
}

/// It draws only for subtitles, and only on a terminal.
fn progress(config: &RunConfig) -> Result<ProgressBar> {
    let Some(recording) = config.subtitles.as_ref().and(config.source.as_ref()) else {
        return Ok(ProgressBar::hidden());
    };
    let (bar, template) = match recording.length() {
        Some(length) => (ProgressBar::new(length.as_secs()), "{wide_bar} {pos}/{len} s, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {pos} s"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?))
}
