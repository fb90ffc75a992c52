use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::WrongCall;
use crate::config::{ModelOptions, RunConfig, RunOptions};
use crate::engine;
use crate::pipeline::{self, Models, Overflow, Stamper};
use crate::sink::{Mqtt, Serial, Sink, Stdout};
use crate::source::{Looped, Paced, Source};

pub fn main(options: RunOptions, models: ModelOptions) -> Result<ExitCode> {
    let file = options.read_file()?;
    let config = options.resolve(models, file).context(WrongCall)?;
    engine::use_threads(config.models.threads)?;
    // Mistakes in the call surface before any download does.
    let (source, sinks) = (source(&config)?, sinks(&config)?);
    let stamper = Stamper::new(&config.name, Some(&config.state_folder), jiff::Timestamp::now)?;
    let models = Arc::new(Models::load(&config.models)?);
    let overflow = if config.realtime || config.source.is_live() { Overflow::DropOldest } else { Overflow::Wait };
    pipeline::run((&config.source, source), models, sinks, stamper, overflow)?;
    Ok(ExitCode::SUCCESS)
}

fn source(config: &RunConfig) -> Result<Box<dyn Source>> {
    let (address, rate_hz) = (config.source.clone(), config.mjpeg_rate_hz);
    let mut source = address.open(rate_hz).with_context(|| format!("cannot read {address}"))?;
    if config.looped {
        source = Box::new(Looped::new(source, move || address.open(rate_hz)));
    }
    Ok(if config.realtime { Box::new(Paced::new(source)) } else { source })
}

fn sinks(config: &RunConfig) -> Result<Vec<Box<dyn Sink>>> {
    let mut sinks: Vec<Box<dyn Sink>> = vec![Box::new(Stdout { json: config.json })];
    if let Some(port) = &config.serial_port {
        sinks.push(Box::new(Serial::open(port, config.baud, config.serial_format)?));
    }
    if let Some(broker) = &config.broker {
        sinks.push(Box::new(Mqtt::new(broker, &config.name)?));
    }
    Ok(sinks)
}
