//! Numbers an event and queues it in one step, so that `seq` rises whichever thread speaks.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;

use super::outlets::Outlets;
use super::queue::Overflow;
use super::stamper::{Moment, Stamper};
use crate::event::Body;
use crate::sink::Sink;

/// How long a sink may make no progress after the source has ended.
const SINK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Voice(Mutex<(Stamper, Outlets)>);

impl Voice {
    pub fn new(stamper: Stamper, sinks: Vec<Box<dyn Sink>>, overflow: Overflow) -> Self {
        Self(Mutex::new((stamper, Outlets::start(sinks, overflow))))
    }

    pub fn moment(&self, span: Range<Duration>) -> Moment {
        self.lock().0.moment(span)
    }

    pub fn say(&self, moment: &Moment, body: Body, warnings: Vec<String>) -> Result<()> {
        let (stamper, outlets) = &mut *self.lock();
        outlets.send(stamper.stamp(moment, body, warnings)?)
    }

    pub fn finish(self) -> Result<()> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner).1.finish(SINK_PATIENCE)
    }

    fn lock(&self) -> MutexGuard<'_, (Stamper, Outlets)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
