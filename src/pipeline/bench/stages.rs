//! Times each stage on one clip.

use std::time::Instant;

use anyhow::{Context, Result};
use serde::Serialize;

use super::film::Film;
use super::percentile_ms;
use crate::config::Framing;
use crate::engine::floats;
use crate::event::Body;
use crate::pipeline::Models;
use crate::pipeline::clip::{Clip, read_clips};
use crate::pipeline::sample::Sampler;
use crate::source::Address;

#[derive(Serialize)]
pub struct Stages {
    pub median_ms: Vec<(&'static str, f64)>,
    /// These two let a peer show that it did the same work.
    pub answer: Body,
    pub grid: Vec<f32>,
}

/// On the first clip of `recording`, or on a pan across a sample photo. Nothing is remembered between runs.
pub fn time_stages(models: &Models, recording: Option<&Address>, runs: usize) -> Result<Stages> {
    let film = match recording {
        Some(address) => Film::first_clip_of(address).with_context(|| format!("cannot read {address}"))?,
        None => Film::of_photos(1, true)?,
    };
    let mut watch = Stopwatch { runs, median_ms: Vec::new() };
    let clip = watch.time("frames", || read_clip(&film, models))?;
    let objects = watch.time("detector", || {
        clip.samples.iter().flat_map(|sample| sample.detections.lock()).for_each(|mut known| *known = None);
        models.objects(&clip)
    })?;
    let grid = watch.time("slowfast", || models.grid(&clip, &objects))?;
    let caption = watch.time("r3", || models.quick_caption(grid.clone(), &clip, &objects))?;
    let translate = |caption| {
        models.translator.forget();
        models.bilingual(caption, &objects)
    };
    let (answer, _) = watch.time("translator", || translate(caption.clone()))?;
    watch.time("pipeline", || {
        let clip = read_clip(&film, models)?;
        let objects = models.objects(&clip)?;
        translate(models.quick_caption(models.grid(&clip, &objects)?, &clip, &objects)?)
    })?;
    if let Some(detailer) = &models.detailer {
        watch.time("smolvlm", || detailer.caption(&detailer.choose(&clip)))?;
    }
    Ok(Stages { median_ms: watch.median_ms, answer, grid: floats(&grid)?.to_vec() })
}

fn read_clip(film: &Film, models: &Models) -> Result<Clip> {
    let mut first = None;
    read_clips(&mut film.clone(), &mut Sampler::new(models, Framing::default()), drop, |clip| {
        first = Some(clip);
        false
    })?;
    first.context("it has no frames")
}

struct Stopwatch {
    runs: usize,
    median_ms: Vec<(&'static str, f64)>,
}

impl Stopwatch {
    /// The first run warms up, and its result feeds the next stage.
    fn time<T>(&mut self, stage: &'static str, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        let (result, mut times) = (work()?, Vec::new());
        for _ in 0..self.runs {
            let started = Instant::now();
            work()?;
            times.push(started.elapsed());
        }
        self.median_ms.extend(percentile_ms(times, 50).map(|median| (stage, median)));
        Ok(result)
    }
}
