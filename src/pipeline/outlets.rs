//! A thread and a queue for each sink, so that none holds up another.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use flume::{Receiver, RecvTimeoutError};

use super::queue::{Overflow, Pushed, Queue};
use crate::event::Event;
use crate::sink::{Failure, Sink};

/// Half an hour of a scene that changes with every clip.
const QUEUED_EVENTS: usize = 2048;
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(100);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(2);

struct Outlet {
    name: String,
    queue: Queue<Arc<Event>>,
    thread: JoinHandle<Result<()>>,
    delivered: Arc<AtomicU64>,
    dropped: u64,
}

pub struct Outlets {
    outlets: Vec<Outlet>,
    offered: u64,
}

impl Outlets {
    pub fn start(sinks: Vec<Box<dyn Sink>>, overflow: Overflow) -> Self {
        let start = |sink: Box<dyn Sink>| {
            let ((queue, events), delivered) = (Queue::new(QUEUED_EVENTS, overflow), Arc::new(AtomicU64::new(0)));
            let (name, counter) = (sink.name(), Arc::clone(&delivered));
            Outlet {
                name,
                queue,
                thread: thread::spawn(move || deliver(sink, &events, &counter)),
                delivered,
                dropped: 0,
            }
        };
        Self { outlets: sinks.into_iter().map(start).collect(), offered: 0 }
    }

    /// Fails once a sink has stopped for good; `finish` then says why.
    pub fn send(&mut self, event: Event) -> Result<()> {
        let (event, mut all_open) = (Arc::new(event), true);
        self.offered += 1;
        for outlet in &mut self.outlets {
            let pushed = outlet.queue.push(Arc::clone(&event));
            all_open &= pushed != Pushed::Closed;
            if pushed == Pushed::DroppedOldest {
                outlet.dropped += 1;
                if outlet.dropped.is_power_of_two() {
                    log::warn!("the queue for {} is full: {} events dropped so far", outlet.name, outlet.dropped);
                }
            }
        }
        ensure!(all_open, "an output has stopped");
        Ok(())
    }

    /// Waits for each sink for as long as it keeps delivering, giving up after `patience` without progress.
    pub fn finish(self, patience: Duration) -> Result<()> {
        let outcomes: Vec<_> = self.outlets.into_iter().map(|outlet| outlet.finish(self.offered, patience)).collect();
        outcomes.into_iter().collect()
    }
}

impl Outlet {
    fn finish(self, offered: u64, patience: Duration) -> Result<()> {
        drop(self.queue);
        let (mut delivered, mut progress_at) = (0, Instant::now());
        while !self.thread.is_finished() {
            thread::sleep(Duration::from_millis(5));
            if std::mem::replace(&mut delivered, self.delivered.load(Ordering::Relaxed)) != delivered {
                progress_at = Instant::now();
            }
            let (lost, name) = (offered - delivered, &self.name);
            ensure!(
                progress_at.elapsed() < patience,
                "{lost} events did not reach {name}; check that it is up, and run again"
            );
        }
        self.thread.join().map_err(|_| anyhow!("the thread for {} crashed", self.name))?
    }
}

fn deliver(mut sink: Box<dyn Sink>, events: &Receiver<Arc<Event>>, delivered: &AtomicU64) -> Result<()> {
    loop {
        match events.recv_timeout(IDLE_INTERVAL) {
            Ok(event) => {
                insist(sink.as_mut(), &event)?;
                delivered.fetch_add(1, Ordering::Relaxed);
            }
            Err(RecvTimeoutError::Timeout) => sink.idle(),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

fn insist(sink: &mut dyn Sink, event: &Event) -> Result<()> {
    let mut delay = FIRST_RETRY_DELAY;
    loop {
        match sink.send(event) {
            Ok(()) if delay == FIRST_RETRY_DELAY => return Ok(()),
            Ok(()) => {
                log::info!("{} is back", sink.name());
                return Ok(());
            }
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Passing(error)) if delay == FIRST_RETRY_DELAY => {
                log::warn!("cannot reach {} ({error:#}); keeping its events and trying again", sink.name());
            }
            Err(Failure::Passing(_)) => {}
        }
        thread::sleep(delay);
        delay = (2 * delay).min(LONGEST_RETRY_DELAY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Body, State};
    use crate::pipeline::Stamper;

    struct Recorder(flume::Sender<u64>);

    impl Sink for Recorder {
        fn name(&self) -> String {
            "the recorder".into()
        }

        fn send(&mut self, event: &Event) -> Result<(), Failure> {
            self.0.send(event.seq).map_err(|error| Failure::Final(error.into()))
        }
    }

    #[test]
    fn a_stuck_sink_holds_up_neither_a_live_source_nor_another_sink_and_is_reported() {
        let ((stuck, _never_read), (healthy, received)) = (flume::bounded(0), flume::unbounded());
        let mut outlets =
            Outlets::start(vec![Box::new(Recorder(stuck)), Box::new(Recorder(healthy))], Overflow::DropOldest);
        let mut stamper = Stamper::new("door", None, jiff::Timestamp::now).unwrap();
        let moment = stamper.moment(Duration::ZERO..Duration::ZERO);
        for seq in 1..=3000 {
            outlets.send(stamper.stamp(&moment, Body::Status { state: State::Ok }, vec![]).unwrap()).unwrap();
            assert_eq!(received.recv(), Ok(seq));
        }
        let error = outlets.finish(Duration::from_millis(50)).unwrap_err().to_string();
        assert!(error.starts_with("3000 events did not reach the recorder"), "{error}");
    }
}
