//! Serves the desk's jobs, on a thread of its own so that no caption waits in line behind them.

use anyhow::{Context, Result};

use super::Models;
use super::describe::describe_photo;
use super::voice::Voice;
use crate::clock::{STOP_CHECK_INTERVAL, Stop};
use crate::desk::{Desk, Job, Posting, Question, Reply};
use crate::translate::Translator;

pub struct Clerk<'a> {
    pub desk: &'a Desk,
    pub voice: &'a Voice,
    pub translator: &'a Translator,
    /// `None` without a camera.
    pub models: Option<&'a Models>,
}

impl Clerk<'_> {
    /// `between_jobs` is called at least ten times a second while there are none.
    pub fn serve(&self, closing: &Stop, mut between_jobs: impl FnMut()) {
        while !closing.is_requested() {
            let notice = self.desk.notice_jobs.receiver.try_recv();
            match notice.or_else(|_| self.desk.jobs.receiver.recv_timeout(STOP_CHECK_INTERVAL)) {
                // Whoever asked has gone.
                Ok(Job::Translate(_, reply)) if reply.is_disconnected() => {}
                Ok(Job::Translate(question, reply)) => drop(reply.send(self.translate(question))),
                Ok(Job::Post(posting, reply)) => drop(reply.send(self.post(&posting))),
                Ok(Job::Describe(photo, reply)) => {
                    let models = self.models.context("with --no-camera, only the translator is loaded");
                    reply.send(models.and_then(|models| describe_photo(photo, models))).ok();
                }
                Err(_) => {}
            }
            between_jobs();
        }
    }

    fn translate(&self, Question { en, tags }: Question) -> Result<Reply> {
        let tags = match &tags {
            Some(tags) => tags.iter().map(String::as_str).collect(),
            None => self.voice.labels_in_view(),
        };
        let translation = self.translator.translate_privately(&en, &tags)?;
        Ok(Reply { en, hi: translation.hindi, warnings: translation.warnings })
    }

    fn post(&self, posting: &Posting) -> Result<Reply> {
        posting.life()?;
        // What the camera sees has no bearing on a notice.
        let reply = self.translate(Question { en: posting.en.clone(), tags: Some(Vec::new()) })?;
        self.desk.notices.post(posting, &reply.hi).map(|()| reply)
    }
}
