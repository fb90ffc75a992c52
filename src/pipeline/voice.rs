//! Numbers an event and queues it in one step, so that `seq` rises whichever thread speaks.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;

use super::outlets::{Outlets, Outputs};
use super::queue::Overflow;
use super::stamper::{Moment, Stamper};
use crate::desk::Desk;
use crate::event::{Body, Event, Tags};
use crate::sink::Ending;
use crate::sync::lock;

/// How long a sink may make no progress after the source has ended.
const SINK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Voice {
    speaking: Mutex<(Stamper, Outlets)>,
    in_view: Mutex<BTreeSet<&'static str>>,
}

impl Voice {
    pub fn new(stamper: Stamper, outputs: Outputs, overflow: Overflow, desk: &Arc<Desk>) -> Self {
        Self { speaking: Mutex::new((stamper, Outlets::start(outputs, overflow, desk))), in_view: Mutex::default() }
    }

    pub fn moment(&self, span: Range<Duration>) -> Moment {
        lock(&self.speaking).0.moment(span)
    }

    pub fn say(&self, moment: &Moment, body: Body, warnings: Vec<String>) -> Result<()> {
        if let Some(objects) = body.news_of_objects() {
            *lock(&self.in_view) = objects.iter().map(|tag| tag.label).collect();
        }
        let (stamper, outlets) = &mut *lock(&self.speaking);
        outlets.send(stamper.stamp(moment, body, warnings)?)
    }

    /// Says that nothing is in view, and that no caption will follow.
    pub fn end_caption(&self, moment: &Moment) -> Result<()> {
        lock(&self.in_view).clear();
        let (stamper, outlets) = &mut *lock(&self.speaking);
        let event = stamper.stamp(moment, Body::Objects { objects: Tags::new() }, Vec::new())?;
        outlets.send(Event { ends_caption: true, ..event })
    }

    pub fn labels_in_view(&self) -> Vec<&'static str> {
        lock(&self.in_view).iter().copied().collect()
    }

    pub fn finish(self, end: Ending) -> Result<()> {
        self.speaking.into_inner().unwrap_or_else(PoisonError::into_inner).1.finish(end, SINK_PATIENCE)
    }
}
