//! Runs one sink, trying again for as long as it fails.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use flume::{Receiver, RecvTimeoutError};

use crate::clock::Backoff;
use crate::desk::Desk;
use crate::event::Event;
use crate::sink::{Ending, Failure, Sink};

const IDLE_INTERVAL: Duration = Duration::from_millis(100);
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(200);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Progress {
    pub delivered: AtomicU64,
    /// Rises with each part of a slow delivery too.
    pub steps: AtomicU64,
}

pub struct Courier {
    sink: Box<dyn Sink>,
    progress: Arc<Progress>,
    backoff: Backoff,
    desk: Arc<Desk>,
}

impl Courier {
    pub fn new(sink: Box<dyn Sink>, progress: Arc<Progress>, desk: &Arc<Desk>) -> Self {
        desk.readings().output(sink.kind());
        Self { sink, progress, desk: Arc::clone(desk), backoff: Backoff::new(FIRST_RETRY_DELAY, LONGEST_RETRY_DELAY) }
    }

    pub fn deliver(mut self, events: &Receiver<Arc<Event>>, end: &OnceLock<Ending>) -> Result<()> {
        loop {
            if events.is_empty() && !events.is_disconnected() {
                self.attempt(|sink| sink.idle())?;
            }
            match events.recv_timeout(IDLE_INTERVAL) {
                Ok(event) => {
                    while !self.attempt(|sink| sink.send(&event))? {}
                    self.progress.delivered.fetch_add(1, Ordering::Relaxed);
                    self.desk.readings().output(self.sink.kind()).waiting = events.len() as u64;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        while !self.attempt(|sink| sink.finish(end.get().copied().unwrap_or_default()))? {}
        Ok(())
    }

    /// Whether `work` is done. After a passing failure it first waits a while.
    fn attempt(&mut self, work: impl FnOnce(&mut dyn Sink) -> Result<(), Failure>) -> Result<bool> {
        let is_done = match work(self.sink.as_mut()) {
            Ok(()) => true,
            Err(Failure::Unfinished) => false,
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Passing(error)) => {
                if self.backoff.failures() == 0 {
                    log::warn!("cannot reach {} ({error:#}); keeping its events and trying again", self.sink.name());
                }
                self.desk.readings().output(self.sink.kind()).problem = Some(format!("{error:#}"));
                thread::sleep(self.backoff.next_delay());
                return Ok(false);
            }
        };
        if self.backoff.failures() > 0 {
            log::info!("{} is back", self.sink.name());
            self.backoff.reset();
            self.desk.readings().output(self.sink.kind()).problem = None;
        }
        self.progress.steps.fetch_add(1, Ordering::Relaxed);
        Ok(is_done)
    }
}
