//! Resamples any frame rate and size into the model's two-second clips.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::sample::{Sample, Sampler};
use crate::source::Source;
use crate::vision::{Object, Sight};

pub const CLIP_LENGTH: Duration = Duration::from_secs(2);
/// A source that gives nothing but undecodable frames for this long has failed.
const MOST_UNREADABLE_TIME: Duration = Duration::from_secs(10);

pub struct Clip {
    pub start: Duration,
    pub end: Duration,
    /// As many as the model takes. A slow source's frames stand here more than once.
    pub samples: Vec<Arc<Sample>>,
}

impl Clip {
    pub fn last(&self) -> &Sample {
        &self.samples[self.samples.len() - 1]
    }

    /// The frame one second before the last, unless it is the same frame or shows nothing.
    pub fn middle(&self) -> Option<&Sample> {
        let middle = &*self.samples[self.samples.len() / 2 - 1];
        (!std::ptr::eq(middle, self.last()) && !middle.view.is_blank()).then_some(middle)
    }

    pub fn sight<'a>(&self, objects: &'a [Object]) -> Sight<'a> {
        Sight { objects, aspect: self.last().aspect, filmed: self.middle().is_some() }
    }
}

/// Hands each clip of `source` to `deliver`, until the source ends or `deliver` returns false.
/// What came before an error is delivered first. `preview` gets a clip's first half as soon as it is there.
pub fn read_clips(
    source: &mut dyn Source,
    sampler: &mut Sampler,
    mut preview: impl FnMut(Vec<Arc<Sample>>),
    mut deliver: impl FnMut(Clip) -> bool,
) -> Result<()> {
    let mut slots = Slots::new(sampler.models.captioner.slowfast.config.frames);
    let (mut unreadable, mut skipped_frames) = (None, 0u64);
    let outcome = loop {
        let frame = match source.next_frame() {
            Ok(Some(frame)) if slots.wants(frame.time) => frame,
            Ok(Some(_)) => continue,
            Ok(None) if slots.recent.is_empty() => {
                break Err(unreadable.map_or(anyhow!("it has no frames; check what wrote it"), |(_, error)| error));
            }
            Ok(None) => break Ok(()),
            Err(error) => break Err(error),
        };
        match sampler.sample(&frame).map(Arc::new) {
            Ok(sample) => {
                unreadable = None;
                if !slots.fill(frame.time, &sample).into_iter().all(&mut deliver) {
                    return Ok(());
                }
                slots.first_half().map(&mut preview);
            }
            Err(error) => {
                skipped_frames += 1;
                if !slots.recent.is_empty() && skipped_frames.is_power_of_two() {
                    log::warn!("skipped a frame ({skipped_frames} so far): {error:#}");
                }
                let since = unreadable.map_or(frame.time, |(since, _)| since);
                if frame.time - since > MOST_UNREADABLE_TIME {
                    break Err(error);
                }
                unreadable = Some((since, error));
            }
        }
    };
    slots.take_clip().map(deliver);
    outcome
}

/// Evenly spaced moments, each filled by the first frame at or after it.
struct Slots {
    clip_frames: usize,
    interval: Duration,
    next_time: Duration,
    recent: VecDeque<Arc<Sample>>,
    /// How many of `recent` no clip has had yet.
    fresh: usize,
}

impl Slots {
    fn new(clip_frames: usize) -> Self {
        let interval = CLIP_LENGTH / clip_frames as u32;
        Self { clip_frames, interval, next_time: Duration::ZERO, recent: VecDeque::new(), fresh: 0 }
    }

    /// The margin absorbs rounding in frame times.
    fn wants(&self, time: Duration) -> bool {
        time + Duration::from_millis(1) >= self.next_time
    }

    /// Returns the clips that this frame completes.
    fn fill(&mut self, time: Duration, sample: &Arc<Sample>) -> Vec<Clip> {
        let mut clips = Vec::new();
        // No clip spans a gap, or the jump across it would pass for motion.
        if self.recent.is_empty() || time > self.next_time + CLIP_LENGTH {
            clips.extend(self.take_clip());
            self.recent.clear();
            self.next_time = time;
        }
        while self.wants(time) {
            if self.recent.len() == self.clip_frames {
                self.recent.pop_front();
            }
            self.recent.push_back(Arc::clone(sample));
            self.next_time += self.interval;
            self.fresh += 1;
            if self.fresh == self.clip_frames {
                clips.extend(self.take_clip());
            }
        }
        clips
    }

    fn first_half(&self) -> Option<Vec<Arc<Sample>>> {
        let half = self.recent.range(self.recent.len() - self.fresh..);
        (2 * self.fresh == self.clip_frames).then(|| half.cloned().collect())
    }

    /// A last, short clip borrows frames from the one before it; only a source shorter than a clip is stretched.
    fn take_clip(&mut self) -> Option<Clip> {
        let fresh = Some(std::mem::take(&mut self.fresh)).filter(|&fresh| fresh > 0)?;
        let sample = |slot: usize| Arc::clone(&self.recent[slot * self.recent.len() / self.clip_frames]);
        let samples = (0..self.clip_frames).map(sample).collect();
        Some(Clip { start: self.next_time - self.interval * fresh as u32, end: self.next_time, samples })
    }
}

#[cfg(test)]
mod tests {
    use image::RgbImage;

    use super::*;
    use crate::pipeline::view::View;

    /// Each clip's start, end, and the numbers of its frames.
    fn resample(times_s: impl Iterator<Item = f64>) -> Vec<(f64, f64, Vec<u32>)> {
        let (mut slots, mut clips) = (Slots::new(4), Vec::new());
        for (number, time) in (0..).zip(times_s.map(Duration::from_secs_f64)) {
            let picture = RgbImage::new(number, 0);
            let (view, detections) = (View::of(&picture), Default::default());
            let sample = Sample { view, aspect: 1.0, for_detector: picture, for_smolvlm: None, detections };
            clips.extend(slots.fill(time, &Arc::new(sample)));
        }
        clips.extend(slots.take_clip());
        let numbers = |clip: &Clip| clip.samples.iter().map(|sample| sample.for_detector.width()).collect();
        clips.iter().map(|clip| (clip.start.as_secs_f64(), clip.end.as_secs_f64(), numbers(clip))).collect()
    }

    #[test]
    fn a_fast_source_is_thinned_and_its_tail_is_kept() {
        let clips = resample((0..80).map(|frame| f64::from(frame) / 30.0));
        assert_eq!(clips, [(0.0, 2.0, vec![0, 15, 30, 45]), (2.0, 3.0, vec![30, 45, 60, 75])]);
    }

    #[test]
    fn a_slow_source_repeats_frames() {
        assert_eq!(resample([0.0, 1.0, 2.0].into_iter())[0], (0.0, 2.0, vec![0, 1, 1, 2]));
    }

    #[test]
    fn no_clip_spans_a_gap() {
        let clips = resample([0.0, 0.5, 3600.0].into_iter());
        assert_eq!(clips, [(0.0, 1.0, vec![0, 0, 1, 1]), (3600.0, 3600.5, vec![2; 4])]);
    }
}
