//! Serves the desk's jobs, on a thread of its own so that no caption waits in line behind them.

use anyhow::Result;
use flume::RecvTimeoutError;

use super::Models;
use super::voice::Voice;
use crate::clock::{STOP_CHECK_INTERVAL, Stop};
use crate::desk::{Desk, Job, Question, Reply};

pub struct Clerk<'a> {
    pub desk: &'a Desk,
    pub models: &'a Models,
    pub voice: &'a Voice,
}

impl Clerk<'_> {
    pub fn serve(&self, closing: &Stop) {
        while !closing.is_requested() {
            // Whoever asked may have gone.
            match self.desk.jobs().recv_timeout(STOP_CHECK_INTERVAL) {
                Ok(Job::Translate(question, reply)) => drop(reply.send(self.translate(question))),
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {}
            }
        }
    }

    fn translate(&self, Question { en, tags }: Question) -> Result<Reply> {
        let tags = match &tags {
            Some(tags) => tags.iter().map(String::as_str).collect(),
            None => self.voice.labels_in_view(),
        };
        let translation = self.models.translator.translate(&en, &tags)?;
        Ok(Reply { en, hi: translation.hindi, warnings: translation.warnings })
    }
}
