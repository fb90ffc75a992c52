//! A camera behind a shell command, such as `rpicam-vid`.

use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use super::child::{Child, Fault};
use super::{DEFAULT_MJPEG_RATE_HZ, Frame, Source};
use crate::clock::Stop;

/// Frames are timed as they arrive, because a camera slows down in poor light whatever rate it was asked for.
pub struct CommandCamera {
    child: Child,
    first_frame_at: Option<Instant>,
}

impl CommandCamera {
    pub fn start(script: &str, stop: &Stop) -> Result<Self> {
        let meaning = "it must write Y4M or MJPEG to its standard output, and keep on; try it by hand";
        let fault = Fault { meaning, telling_line: |_, last| last };
        let child = Child::start(Command::new("sh").args(["-c", script]), fault, DEFAULT_MJPEG_RATE_HZ, Some(stop))?;
        Ok(Self { child, first_frame_at: None })
    }
}

impl Source for CommandCamera {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let frame = self.child.next_frame()?;
        let time = self.first_frame_at.get_or_insert_with(Instant::now).elapsed();
        Ok(frame.map(|frame| Frame { time, ..frame }))
    }
}
