//! Makes a recording behave like a camera: `--loop` and `--realtime`.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Frame, Source};

/// Starts a source again each time it ends. Time keeps rising.
pub struct Looped<Open> {
    source: Box<dyn Source>,
    reopen: Open,
    pass_start: Duration,
    last_time: Duration,
    /// How long the last frame is shown; a photo has no second frame to tell.
    frame_interval: Duration,
    /// A frame borrows its source, which must stay free to be replaced.
    buffer: Vec<u8>,
}

impl<Open> Looped<Open> {
    pub fn new(source: Box<dyn Source>, reopen: Open) -> Self {
        let (pass_start, last_time) = (Duration::ZERO, Duration::ZERO);
        Self { source, reopen, pass_start, last_time, frame_interval: Duration::from_secs(1), buffer: Vec::new() }
    }
}

impl<Open: FnMut() -> Result<Box<dyn Source>> + Send> Source for Looped<Open> {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let mut reopened = false;
        loop {
            if let Some(Frame { time, data, encoding }) = self.source.next_frame()? {
                data.clone_into(&mut self.buffer);
                let time = self.pass_start + time;
                if time > self.last_time {
                    self.frame_interval = time - self.last_time;
                }
                self.last_time = time;
                return Ok(Some(Frame { time, data: &self.buffer, encoding }));
            }
            ensure!(!reopened, "it has no frames to loop over");
            (self.source, reopened) = ((self.reopen)()?, true);
            self.pass_start = self.last_time + self.frame_interval;
        }
    }
}

/// Holds each frame back until its time has come.
pub struct Paced {
    source: Box<dyn Source>,
    first_frame_at: Option<Instant>,
}

impl Paced {
    pub fn new(source: Box<dyn Source>) -> Self {
        Self { source, first_frame_at: None }
    }
}

impl Source for Paced {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let frame = self.source.next_frame()?;
        if let Some(frame) = &frame {
            thread::sleep(frame.time.saturating_sub(self.first_frame_at.get_or_insert_with(Instant::now).elapsed()));
        }
        Ok(frame)
    }
}
