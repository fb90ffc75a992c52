//! Where an output's far end asks things of the pipeline.

mod notices;
mod readings;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use flume::{Receiver, Sender};
use image::RgbImage;
use serde::{Deserialize, Serialize};

pub use self::notices::{Notice, Notices, Posting};
pub use self::readings::{OutputReading, Readings};
use crate::clock::Stop;
use crate::event::Event;
use crate::sync::lock;

/// Room for the longest text to translate, with some of it escaped as JSON.
pub const MOST_REQUEST_BYTES: usize = 64 << 10;
const WAITING_JOBS: usize = 8;

#[derive(Debug, Deserialize)]
pub struct Question {
    pub en: String,
    /// Without them, `run` uses the objects in view.
    pub tags: Option<Vec<String>>,
}

#[derive(Debug, Serialize)]
pub struct Reply {
    pub en: String,
    pub hi: String,
    pub warnings: Vec<String>,
}

pub enum Job {
    Translate(Question, Sender<Result<Reply>>),
    Post(Posting, Sender<Result<Reply>>),
    /// A photo's file.
    Describe(Vec<u8>, Sender<Result<Event>>),
}

/// Gives one result, when the job is done.
pub type Pending<T> = Receiver<Result<T>>;
pub type Snapshot = Box<dyn FnOnce() -> Result<RgbImage> + Send>;

#[derive(Debug)]
pub struct Busy;

impl std::fmt::Display for Busy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("too many requests are waiting; try again in a moment")
    }
}

impl std::error::Error for Busy {}

#[derive(Default)]
pub struct Desk {
    pub stop: Stop,
    pub paused: Flag,
    pub description_wanted: Flag,
    pub repeat_wanted: Flag,
    /// Raising it puts the next frame in `snapshots`.
    pub snapshot_wanted: Flag,
    pub snapshots: Tray<Snapshot, 1>,
    pub jobs: Tray<Job, WAITING_JOBS>,
    /// Apart, so that visitors cannot crowd staff out.
    pub notice_jobs: Tray<Job, WAITING_JOBS>,
    pub notices: Notices,
    readings: Mutex<Readings>,
}

impl Desk {
    /// Never waits: with the tray full, the result is `Busy`.
    pub fn submit<T>(&self, job: impl FnOnce(Sender<Result<T>>) -> Job) -> Pending<T> {
        let (reply, pending) = flume::bounded(1);
        let job = job(reply.clone());
        let tray = if matches!(job, Job::Post(..)) { &self.notice_jobs } else { &self.jobs };
        if !tray.offer(job) {
            reply.send(Err(Busy.into())).ok();
        }
        pending
    }

    pub fn readings(&self) -> MutexGuard<'_, Readings> {
        lock(&self.readings)
    }
}

pub struct Tray<T, const CAPACITY: usize> {
    sender: Sender<T>,
    pub receiver: Receiver<T>,
}

impl<T, const CAPACITY: usize> Default for Tray<T, CAPACITY> {
    fn default() -> Self {
        let (sender, receiver) = flume::bounded(CAPACITY);
        Self { sender, receiver }
    }
}

impl<T, const CAPACITY: usize> Tray<T, CAPACITY> {
    /// False if it is full.
    pub fn offer(&self, item: T) -> bool {
        self.sender.try_send(item).is_ok()
    }
}

#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn set(&self, raised: bool) {
        self.0.store(raised, Ordering::Relaxed);
    }

    pub fn get(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Also lowers it.
    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}
