//! The capture thread: reads a source into clips, and reopens a live one for as long as it takes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use image::metadata::Orientation;

use super::clip::{CLIP_LENGTH, Clip, read_clips};
use super::queue::{Pushed, Queue};
use super::sample::{Sample, Sampler, snapshot};
use crate::clock::{Backoff, Clock};
use crate::desk::{Desk, Flag};
use crate::source::{Frame, Source};

const FIRST_REOPEN_DELAY: Duration = Duration::from_millis(500);
const LONGEST_REOPEN_DELAY: Duration = Duration::from_secs(8);
/// A camera that fails sooner than this after opening is still failing.
const STEADY_TIME: Duration = Duration::from_secs(30);
/// A little under a tenth of a second, so that a camera's jitter does not skip a turn.
const SNAPSHOT_INTERVAL: Duration = Duration::from_millis(90);

pub type Reopen = Box<dyn FnMut() -> Result<Box<dyn Source>> + Send>;

pub struct Feed {
    /// For messages.
    pub name: String,
    pub opened: Result<Box<dyn Source>>,
    /// With this, the source never ends.
    pub reopen: Option<Reopen>,
    pub clock: Arc<dyn Clock>,
}

pub enum Footage {
    FirstHalf(Vec<Arc<Sample>>),
    /// With when its last frame came.
    Whole(Clip, Instant),
    /// When, and why.
    Lost(Duration, String),
}

/// Raises `pulse` with each frame, and with each attempt to get a lost camera back.
pub fn capture(feed: Feed, sampler: &mut Sampler, queue: &Queue<Footage>, pulse: &Flag, desk: &Desk) -> Result<()> {
    let (stop, orientation) = (&desk.stop, sampler.framing.orientation);
    let Feed { name, mut opened, mut reopen, clock } = feed;
    let (began, mut backoff) = (clock.elapsed(), Backoff::new(FIRST_REOPEN_DELAY, LONGEST_REOPEN_DELAY));
    let (mut filmed_until, mut announced) = (Duration::ZERO, None);
    loop {
        let opened_at = clock.elapsed();
        let start = if announced.is_some() { filmed_until.max(opened_at - began) } else { Duration::ZERO };
        let outcome = opened.and_then(|source| {
            let preview = |half| queue.push_if_room(Footage::FirstHalf(half));
            read_clips(
                &mut Attempt { source, start, pulse, desk, orientation, next_snapshot: start },
                sampler,
                preview,
                |clip| {
                    // A camera that fails again within a clip was never back.
                    if announced.is_some() && clip.end - clip.start < CLIP_LENGTH {
                        return true;
                    }
                    (filmed_until, announced) = (clip.end, None);
                    queue.push(Footage::Whole(clip, Instant::now())) != Pushed::Closed
                },
            )
        });
        if stop.is_requested() {
            return Ok(());
        }
        let Some(reopen) = &mut reopen else { return outcome.with_context(|| format!("cannot read {name}")) };
        let cause = format!("{:#}", outcome.err().unwrap_or(anyhow!("the stream ended")));
        if announced.is_none() {
            log::warn!("lost {name} ({cause}); trying again until it is back");
            queue.hand_over(Footage::Lost(filmed_until.max(clock.elapsed() - began), cause.clone()));
        } else if announced.as_ref() != Some(&cause) && backoff.failures().is_power_of_two() {
            log::warn!("{name} is still lost ({cause})");
        }
        announced.get_or_insert(cause);
        if clock.elapsed() - opened_at > STEADY_TIME {
            backoff.reset();
        }
        pulse.set(true);
        stop.sleep(&*clock, backoff.next_delay());
        if stop.is_requested() {
            return Ok(());
        }
        opened = reopen();
    }
}

/// One opening of the source. It is dropped before the next, or the device would be busy.
struct Attempt<'a> {
    source: Box<dyn Source>,
    start: Duration,
    pulse: &'a Flag,
    desk: &'a Desk,
    orientation: Orientation,
    next_snapshot: Duration,
}

impl Source for Attempt<'_> {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let frame = self.source.next_frame()?.filter(|_| !self.desk.stop.is_requested());
        self.pulse.set(true);
        let frame = frame.map(|frame| Frame { time: self.start + frame.time, ..frame });
        if let Some(frame) = frame.as_ref().filter(|frame| frame.time >= self.next_snapshot && !self.desk.paused.get())
            && self.desk.snapshot_wanted.take()
        {
            self.next_snapshot = frame.time + SNAPSHOT_INTERVAL;
            self.desk.snapshots.offer(snapshot(frame, self.orientation));
        }
        Ok(frame)
    }
}
