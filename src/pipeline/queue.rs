//! The bounded queue between two threads.

use std::time::Duration;

use flume::{Receiver, Sender};

use crate::clock::{STOP_CHECK_INTERVAL, Stop};

/// What a full queue does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// For a file or a pipe: lose nothing.
    Wait,
    /// For a live source: never fall behind.
    DropOldest,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Pushed {
    Queued,
    DroppedOldest,
    /// The other thread has gone, or we were stopped while waiting for it.
    Closed,
}

pub struct Queue<T> {
    sender: Sender<T>,
    /// Takes the oldest item out to make room.
    evictor: Option<Receiver<T>>,
    stop: Stop,
}

impl<T> Queue<T> {
    pub fn new(capacity: usize, overflow: Overflow, stop: &Stop) -> (Self, Receiver<T>) {
        let (sender, receiver) = flume::bounded(capacity);
        let evictor = (overflow == Overflow::DropOldest).then(|| receiver.clone());
        (Self { sender, evictor, stop: stop.clone() }, receiver)
    }

    /// For what is not worth waiting or dropping anything for.
    pub fn push_if_room(&self, item: T) {
        self.sender.try_send(item).ok();
    }

    pub fn push(&self, item: T) -> Pushed {
        let evicted = self.evictor.as_ref().is_some_and(|evictor| evictor.is_full() && evictor.try_recv().is_ok());
        match self.wait_for_room(item) {
            Pushed::Queued if evicted => Pushed::DroppedOldest,
            pushed => pushed,
        }
    }

    /// For what must neither drop anything nor be dropped: returns once the other thread has taken it.
    pub fn hand_over(&self, item: T) {
        self.wait_for_room(item);
        while !self.sender.is_empty() && !self.is_closed() && !self.stop.is_requested() {
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub fn waiting(&self) -> usize {
        self.sender.len()
    }

    fn wait_for_room(&self, mut item: T) -> Pushed {
        while !self.is_closed() {
            match self.sender.send_timeout(item, STOP_CHECK_INTERVAL) {
                Ok(()) => return Pushed::Queued,
                Err(_) if self.stop.is_requested() => break,
                Err(error) => item = error.into_inner(),
            }
        }
        Pushed::Closed
    }

    fn is_closed(&self) -> bool {
        self.sender.receiver_count() == usize::from(self.evictor.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_live_queue_keeps_the_newest() {
        let (queue, receiver) = Queue::new(2, Overflow::DropOldest, &Stop::default());
        assert_eq!([1, 2, 3].map(|item| queue.push(item)), [Pushed::Queued, Pushed::Queued, Pushed::DroppedOldest]);
        assert_eq!(receiver.drain().collect::<Vec<_>>(), [2, 3]);
        drop(receiver);
        assert_eq!(queue.push(4), Pushed::Closed);
    }

    #[test]
    fn a_waiting_queue_loses_nothing() {
        let (queue, receiver) = Queue::new(1, Overflow::Wait, &Stop::default());
        std::thread::spawn(move || (0..1000).all(|item| queue.push(item) == Pushed::Queued));
        assert!(receiver.iter().eq(0..1000));
    }
}
