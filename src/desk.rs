//! Where an output's far end asks things of the pipeline.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use flume::{Receiver, Sender};
use serde::{Deserialize, Serialize};

use crate::clock::Stop;

/// Room for the longest text to translate, with some of it escaped as JSON.
pub const MOST_REQUEST_BYTES: usize = 64 << 10;
const WAITING_JOBS: usize = 16;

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
}

/// Gives one result, when the job is done.
pub type Pending<T> = Receiver<Result<T>>;

#[derive(Debug)]
pub struct Busy;

impl std::fmt::Display for Busy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("too many requests are waiting; try again in a moment")
    }
}

impl std::error::Error for Busy {}

pub struct Desk {
    pub stop: Stop,
    pub paused: Flag,
    pub description_wanted: Flag,
    jobs: (Sender<Job>, Receiver<Job>),
}

impl Default for Desk {
    fn default() -> Self {
        let (paused, description_wanted) = Default::default();
        Self { stop: Stop::default(), paused, description_wanted, jobs: flume::bounded(WAITING_JOBS) }
    }
}

impl Desk {
    pub fn translate(&self, question: Question) -> Pending<Reply> {
        self.submit(|reply| Job::Translate(question, reply))
    }

    pub fn jobs(&self) -> &Receiver<Job> {
        &self.jobs.1
    }

    /// Never waits: with the queue full, the result is `Busy`.
    fn submit<T>(&self, job: impl FnOnce(Sender<Result<T>>) -> Job) -> Pending<T> {
        let (reply, pending) = flume::bounded(1);
        if self.jobs.0.try_send(job(reply.clone())).is_err() {
            reply.send(Err(Busy.into())).ok();
        }
        pending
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
