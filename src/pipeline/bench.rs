//! Times each stage on one clip, made by panning across the bundled sample photo.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use image::imageops::crop_imm;

use super::clip::{CLIP_LENGTH, Clip, Sample};
use super::models::{Models, labels};
use crate::vision::Resizer;

const FRAME_SIZE_PX: (u32, u32) = (640, 480);

pub struct Timing {
    pub stage: &'static str,
    pub median: Duration,
}

/// Each stage's time for one clip, as the median of `runs`.
pub fn time_stages(models: &Models, runs: usize) -> Result<Vec<Timing>> {
    let ((width, height), mut resizer) = (FRAME_SIZE_PX, Resizer::default());
    let count = models.captioner.slowfast.config.frames as u32;
    let photo = image::load_from_memory(include_bytes!("../../samples/astronaut.jpg"))?.into_rgb8();
    let wide = resizer.stretch(&photo, (width + count, height))?;
    let frames: Vec<_> = (0..count).map(|left| crop_imm(&wide, left, 0, width, height).to_image()).collect();

    let mut watch = Stopwatch { runs, timings: Vec::new() };
    let samples = watch.time("resize", || {
        frames.iter().map(|frame| Sample::new(frame, models, &mut resizer).map(Arc::new)).collect::<Result<Vec<_>>>()
    })?;
    let clip = Clip { start: Duration::ZERO, end: CLIP_LENGTH, samples };
    let objects = watch.time("detector", || models.objects(&clip))?;
    let grid = watch.time("slowfast", || models.captioner.slowfast.run(&clip.pixels()))?;
    let caption = watch.time("r3", || models.captioner.caption(grid.clone(), &objects))?;
    watch.time("translator", || models.translator.translate(&caption.english, &labels(&objects)))?;
    if let Some(detailer) = &models.detailer {
        watch.time("smolvlm", || detailer.caption(&detailer.choose(&clip)))?;
    }
    Ok(watch.timings)
}

struct Stopwatch {
    runs: usize,
    timings: Vec<Timing>,
}

impl Stopwatch {
    /// The first run warms up, and its result feeds the next stage.
    fn time<T>(&mut self, stage: &'static str, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        let (result, mut times) = (work()?, Vec::new());
        for _ in 0..self.runs.max(1) {
            let started = Instant::now();
            work()?;
            times.push(started.elapsed());
        }
        times.sort();
        self.timings.push(Timing { stage, median: times[times.len() / 2] });
        Ok(result)
    }
}
