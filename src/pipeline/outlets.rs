//! A thread and a queue for each sink, so that none holds up another.

use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};

use super::courier::{Courier, Progress};
use super::queue::{Overflow, Pushed, Queue};
use crate::clock::{STOP_CHECK_INTERVAL, Stop};
use crate::desk::Desk;
use crate::event::Event;
use crate::sink::{Ending, Mqtt, Sink};

/// Half an hour of a scene that changes with every clip.
const QUEUED_EVENTS: usize = 2048;
/// For all outputs together, once we are told to stop.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Outputs {
    /// Its queue is its outbox, on disk.
    pub mqtt: Option<Mqtt>,
    pub sinks: Vec<Box<dyn Sink>>,
}

struct Outlet {
    kind: &'static str,
    name: String,
    queue: Queue<Arc<Event>>,
    thread: JoinHandle<Result<()>>,
    progress: Arc<Progress>,
    dropped: u64,
}

pub struct Outlets {
    mqtt: Option<Mqtt>,
    outlets: Vec<Outlet>,
    offered: u64,
    overflow: Overflow,
    desk: Arc<Desk>,
    end: Arc<OnceLock<Ending>>,
}

impl Outlets {
    pub fn start(Outputs { mqtt, sinks }: Outputs, overflow: Overflow, desk: &Arc<Desk>) -> Self {
        let stop = &desk.stop;
        let end = Arc::new(OnceLock::new());
        let start = |sink: Box<dyn Sink>| {
            let ((queue, events), progress) = (Queue::new(QUEUED_EVENTS, overflow, stop), Arc::default());
            let (kind, name, courier, end) =
                (sink.kind(), sink.name(), Courier::new(sink, Arc::clone(&progress), desk), Arc::clone(&end));
            Outlet {
                kind,
                name,
                queue,
                thread: thread::spawn(move || courier.deliver(&events, &end)),
                progress,
                dropped: 0,
            }
        };
        Self {
            mqtt,
            outlets: sinks.into_iter().map(start).collect(),
            offered: 0,
            overflow,
            desk: Arc::clone(desk),
            end,
        }
    }

    /// Fails once a sink has stopped for good; `finish` then says why.
    pub fn send(&mut self, event: Event) -> Result<()> {
        let (event, mut all_open) = (Arc::new(event), true);
        // First, so that whatever is printed is already on disk.
        if let Some(mqtt) = &self.mqtt {
            while self.overflow == Overflow::Wait && mqtt.is_full() && !self.desk.stop.is_requested() {
                thread::sleep(STOP_CHECK_INTERVAL);
            }
            mqtt.keep(&event)?;
        }
        self.offered += 1;
        for outlet in &mut self.outlets {
            let pushed = outlet.queue.push(Arc::clone(&event));
            all_open &= pushed != Pushed::Closed;
            self.desk.readings().output(outlet.kind).waiting = outlet.queue.waiting() as u64;
            if pushed == Pushed::DroppedOldest {
                outlet.dropped += 1;
                self.desk.readings().output(outlet.kind).dropped = outlet.dropped;
                if outlet.dropped.is_power_of_two() {
                    log::warn!("the queue for {} is full: {} events dropped so far", outlet.name, outlet.dropped);
                }
            }
        }
        ensure!(all_open || self.desk.stop.is_requested(), "an output has stopped");
        Ok(())
    }

    /// Waits for each output for as long as it keeps delivering, giving up after `patience` without progress.
    /// After a stop it waits only briefly, and what is left over is no failure.
    pub fn finish(self, end: Ending, patience: Duration) -> Result<()> {
        self.end.set(end).ok();
        let mut waiter = Waiter { patience, stop: self.desk.stop.clone(), stopped_at: None };
        // Closes every queue before any is waited for.
        let outlets: Vec<_> =
            self.outlets.into_iter().map(|outlet| (outlet.name, outlet.thread, outlet.progress)).collect();
        let mut outcomes = Vec::new();
        for (name, thread, progress) in outlets {
            outcomes.push(
                match waiter.wait(|| (!thread.is_finished()).then(|| progress.steps.load(Ordering::Relaxed))) {
                    true => thread.join().unwrap_or_else(|_| Err(anyhow!("the thread for {name} crashed"))),
                    false => match self.offered - progress.delivered.load(Ordering::Relaxed) {
                        0 => Ok(()),
                        lost => waiter.complain(format!("{lost} events did not reach {name}; check that it is up")),
                    },
                },
            );
        }
        if let Some(mqtt) = self.mqtt {
            waiter.wait(|| Some(mqtt.waiting_events()).filter(|&waiting| waiting > 0));
            outcomes.extend(mqtt.close().map(|leftovers| waiter.complain(leftovers)));
        }
        outcomes.into_iter().collect()
    }
}

struct Waiter {
    patience: Duration,
    stop: Stop,
    stopped_at: Option<Instant>,
}

impl Waiter {
    /// `progress` gives a number that changes as the work goes on, and `None` once it is done. False if we gave up.
    fn wait(&mut self, progress: impl Fn() -> Option<u64>) -> bool {
        let (mut last, mut changed_at) = (0, Instant::now());
        while let Some(now) = progress() {
            if std::mem::replace(&mut last, now) != now {
                changed_at = Instant::now();
            }
            let stopped_for =
                self.stop.is_requested().then(|| self.stopped_at.get_or_insert_with(Instant::now).elapsed());
            if changed_at.elapsed() > self.patience || stopped_for > Some(STOP_PATIENCE) {
                return false;
            }
            thread::sleep(Duration::from_millis(5));
        }
        true
    }

    fn complain(&self, complaint: String) -> Result<()> {
        if !self.stop.is_requested() {
            bail!(complaint);
        }
        log::warn!("{complaint}");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Body, State};
    use crate::pipeline::Stamper;
    use crate::sink::Failure;

    struct Recorder(flume::Sender<u64>);

    impl Sink for Recorder {
        fn kind(&self) -> &'static str {
            "recorder"
        }

        fn send(&mut self, event: &Event) -> Result<(), Failure> {
            self.0.send(event.seq).map_err(|error| Failure::Final(error.into()))
        }
    }

    #[test]
    fn a_stuck_sink_holds_up_neither_a_live_source_nor_another_sink_and_is_reported() {
        let ((stuck, _never_read), (healthy, received)) = (flume::bounded(0), flume::unbounded());
        let outputs = Outputs { mqtt: None, sinks: vec![Box::new(Recorder(stuck)), Box::new(Recorder(healthy))] };
        let mut outlets = Outlets::start(outputs, Overflow::DropOldest, &Arc::default());
        let mut stamper = Stamper::new("door", None, jiff::Timestamp::now).unwrap();
        let moment = stamper.moment(Duration::ZERO..Duration::ZERO);
        for seq in 1..=3000 {
            outlets.send(stamper.stamp(&moment, Body::Status { state: State::Ok }, vec![]).unwrap()).unwrap();
            assert_eq!(received.recv(), Ok(seq));
        }
        let error = outlets.finish(Ending::default(), Duration::from_millis(50)).unwrap_err().to_string();
        assert!(error.starts_with("3000 events did not reach the recorder"), "{error}");
    }
}
