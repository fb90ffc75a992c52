//! Runs the real pipeline on footage at a camera's pace: how late are the events, and what does a still scene cost?

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flume::Sender;
use serde::Serialize;

use super::film::Film;
use super::percentile_ms;
use super::usage::cpu_time;
use crate::event::{Body, Event};
use crate::pipeline::clip::CLIP_LENGTH;
use crate::pipeline::{Feed, Models, Outputs, Overflow, Run, Stamper, run};
use crate::sink::{Failure, Sink};
use crate::source::{Frame, Paced, Source};

/// The first clip of a still scene is news, and the models work on it during the second.
const SETTLING_CLIPS: u32 = 2;

#[derive(Serialize)]
pub struct Live {
    /// From a clip's last frame, which confirms its objects. `None` if none changed.
    pub tags_p95_ms: Option<f64>,
    pub hindi_p95_ms: Option<f64>,
    pub still_percent_of_a_core: f64,
}

/// When a frame was due, and the CPU time used by then.
struct Tick {
    time: Duration,
    due: Instant,
    cpu: Duration,
}

/// Watches `clips` clips that all change, then as many that do not.
pub fn watch_live(models: &Arc<Models>, clips: u32) -> Result<Live> {
    let (ticks, heard) = play(Film::of_photos(clips, true)?, models)?;
    let slot = CLIP_LENGTH / models.captioner.slowfast.config.frames as u32;
    let p95_ms = |wanted: fn(&Body) -> bool| {
        let delay = |(event, at): &(Event, Instant)| {
            let last_frame = ticks.iter().find(|tick| (tick.time + slot).as_secs_f64() >= event.end_s)?;
            wanted(&event.body).then(|| *at - last_frame.due)
        };
        percentile_ms(heard.iter().filter_map(delay).collect(), 95)
    };
    let (still, _) = play(Film::of_photos(SETTLING_CLIPS + clips, false)?, models)?;
    let settled = still.iter().find(|tick| tick.time >= CLIP_LENGTH * SETTLING_CLIPS);
    let (first, last) = settled.zip(still.last()).context("no clip was played")?;
    Ok(Live {
        tags_p95_ms: p95_ms(|body| matches!(body, Body::Objects { .. })),
        hindi_p95_ms: p95_ms(|body| matches!(body, Body::Caption { .. })),
        still_percent_of_a_core: 100.0 * (last.cpu - first.cpu).div_duration_f64(last.time - first.time),
    })
}

type Heard = (Event, Instant);

fn play(film: Film, models: &Arc<Models>) -> Result<(Vec<Tick>, Vec<Heard>)> {
    let ((ticks, ticked), (events, heard)) = (flume::unbounded(), flume::unbounded());
    let source = Box::new(Clocked { source: Paced::new(Box::new(film)), began: None, ticks });
    let sink = Box::new(Listener { models: Arc::clone(models), events });
    let stamper = Stamper::new("bench", None, jiff::Timestamp::now)?;
    run(Run {
        feed: Feed { name: "the film".into(), opened: Ok(source), reopen: None, clock: Arc::new(Instant::now()) },
        models: Arc::clone(models),
        interests: Default::default(),
        outputs: Outputs { mqtt: None, sinks: vec![sink] },
        stamper,
        overflow: Overflow::DropOldest,
        desk: Arc::default(),
    })?;
    Ok((ticked.drain().collect(), heard.drain().collect()))
}

struct Clocked {
    source: Paced,
    began: Option<Instant>,
    ticks: Sender<Tick>,
}

impl Source for Clocked {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let (began, frame) = (*self.began.get_or_insert_with(Instant::now), self.source.next_frame()?);
        if let Some(Frame { time, .. }) = frame {
            self.ticks.send(Tick { time, due: began + time, cpu: cpu_time()? })?;
        }
        Ok(frame)
    }
}

struct Listener {
    models: Arc<Models>,
    events: Sender<Heard>,
}

impl Sink for Listener {
    fn kind(&self) -> &'static str {
        "benchmark"
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        // The film repeats itself, and every translation is to be timed.
        self.models.translator.forget();
        self.events.send((event.clone(), Instant::now())).map_err(|error| Failure::Final(error.into()))
    }
}
