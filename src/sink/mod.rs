//! Where events go. Each sink runs on its own thread, so a call here may block.

mod mqtt;
mod serial;
mod speech;
mod stdout;
mod subtitles;
pub mod typeset;
mod web;

use std::time::Duration;

pub use mqtt::{Mqtt, MqttOptions, probe_broker};
pub use serial::{Serial, SerialOptions, framing};
pub use speech::{Speaker, SpeechOptions};
pub use stdout::Stdout;
pub use subtitles::{Languages, SubtitleFormat, Subtitles};
pub use web::{Web, WebOptions};

use crate::event::Event;

/// Except after `Final`, the same call is made again.
#[derive(Debug)]
pub enum Failure {
    /// It is slow but getting on, so the next call comes at once.
    Unfinished,
    Passing(anyhow::Error),
    /// Ends the run.
    Final(anyhow::Error),
}

#[derive(Clone, Copy, Default)]
pub struct Ending {
    pub watched: Duration,
    /// Whether that is all of the source: nothing failed, and we were not stopped.
    pub is_whole: bool,
}

pub trait Sink: Send {
    /// One word, for metrics.
    fn kind(&self) -> &'static str;

    /// For messages.
    fn name(&self) -> String {
        format!("the {} output", self.kind())
    }

    /// Succeeds once the event is delivered.
    fn send(&mut self, event: &Event) -> Result<(), Failure>;

    /// Called when there is nothing to send: at once, and then ten times a second.
    fn idle(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// Called after the last event.
    fn finish(&mut self, _: Ending) -> Result<(), Failure> {
        Ok(())
    }
}
