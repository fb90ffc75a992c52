//! A serial port, with a computer, a small display or a printer at its other end.

mod encoder;
pub mod framing;
mod options;
mod pager;
mod port;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use self::encoder::{Encoder, PRINTER_RASTER, Request};
use self::options::SerialFormat;
pub use self::options::SerialOptions;
use self::pager::Pager;
use self::port::Port;
use super::{Ending, Failure, Sink};
use crate::desk::{Busy, Desk, Job, Notice, Pending, Question, Reply};
use crate::event::Event;
use crate::text;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
const STALE_TIME: Duration = Duration::from_secs(10);
const MOST_UNANSWERED: usize = 4;

pub struct Serial {
    port: Port,
    encoder: Encoder,
    pager: Pager,
    page_height_px: usize,
    desk: Arc<Desk>,
    /// The event now on its way, which is offered again until it has gone.
    queued_seq: Option<u64>,
    heartbeat_at: Instant,
    unanswered: VecDeque<Pending<Reply>>,
    notices: Vec<Notice>,
    /// The caption or status to go back to when they end.
    latest: Option<Event>,
    is_behind: bool,
}

impl Serial {
    /// `None` without a port. Unless we `may_wait`, it must be there now.
    pub fn open(options: &SerialOptions, may_wait: bool, desk: &Arc<Desk>) -> Result<Option<Self>> {
        let Some(path) = &options.port else { return Ok(None) };
        let mut port = Port::new(path, options);
        if !may_wait {
            port.open().with_context(|| format!("cannot open the serial port {path}"))?;
        }
        Ok(Some(Self {
            port,
            encoder: Encoder::new(options.format, options.typesetter()),
            pager: Pager::new(options.page_time),
            page_height_px: options.height_px.into(),
            desk: Arc::clone(desk),
            queued_seq: None,
            heartbeat_at: Instant::now(),
            unanswered: VecDeque::new(),
            notices: Vec::new(),
            latest: None,
            is_behind: false,
        }))
    }

    fn display(&mut self, hindi: &str) {
        if let Some(typesetter) = self.encoder.typesetter.filter(|_| self.encoder.format == SerialFormat::Framed) {
            self.pager.show(typesetter.pages(&text::tidy(hindi), self.page_height_px));
        }
    }

    /// A display has room for one text, so notices keep captions off it. A printer or a program gets both.
    fn is_display(&self) -> bool {
        matches!(self.encoder.format, SerialFormat::Text | SerialFormat::Framed)
    }

    fn tell(&mut self, event: &Event) {
        let has_text = event.body.sentences().is_some() || event.ends_caption;
        if !self.is_display() || !has_text {
            return self.port.queue(&self.encoder.event(event));
        }
        if event.is_overtaken {
            return;
        }
        self.latest = Some(event.clone());
        // After an outage, a display that we draw on goes straight to the newest.
        self.is_behind = self.encoder.typesetter.is_some() && event.made_at.elapsed() > STALE_TIME;
        if self.notices.is_empty() && !self.is_behind {
            self.show_present();
        }
    }

    /// The standing notices, or else the latest caption or status.
    fn show_present(&mut self) {
        let (bytes, hindi) = match self.latest.as_ref().filter(|_| self.notices.is_empty()) {
            Some(event) => (self.encoder.event(event), event.present_sentences().unwrap_or_default().1.to_owned()),
            None => {
                let (english, hindi): (Vec<_>, Vec<_>) =
                    self.notices.iter().map(|notice| (&*notice.en, &*notice.hi)).unzip();
                (self.encoder.notice(&english.join(" "), &hindi.join(" ")), hindi.join(" "))
            }
        };
        self.port.queue(&bytes);
        self.display(&hindi);
    }

    fn follow_notices(&mut self) {
        let told = std::mem::replace(&mut self.notices, self.desk.notices.standing());
        if !self.is_display() {
            let new = self.notices.iter().filter(|notice| !told.contains(notice));
            new.for_each(|notice| self.port.queue(&self.encoder.notice(&notice.en, &notice.hi)));
        } else if told != self.notices {
            self.show_present();
        }
    }

    fn serve_requests(&mut self) -> Result<(), Failure> {
        for &byte in self.port.read(&mut [0; 4096])? {
            match self.encoder.hear(byte) {
                Some(Request::Describe) => self.desk.description_wanted.set(true),
                Some(Request::Translate(en)) if self.unanswered.len() < MOST_UNANSWERED => {
                    self.unanswered
                        .push_back(self.desk.submit(|reply| Job::Translate(Question { en, tags: None }, reply)));
                }
                Some(Request::Translate(_)) => self.port.queue(&self.encoder.reply(&Err(Busy.into()))),
                None => {}
            }
        }
        while let Some(reply) = self.unanswered.front().and_then(|pending| pending.try_recv().ok()) {
            self.unanswered.pop_front();
            self.port.queue(&self.encoder.reply(&reply));
            reply.iter().for_each(|reply| self.display(&reply.hi));
            if self.is_display() && !self.notices.is_empty() {
                self.show_present();
            }
        }
        Ok(())
    }

    fn turn_page(&mut self) -> Result<(), Failure> {
        self.port.flush()?;
        let is_outdated = std::mem::take(&mut self.port.was_reopened) | std::mem::take(&mut self.is_behind);
        if is_outdated && self.is_display() && (self.latest.is_some() || !self.notices.is_empty()) {
            self.show_present();
        }
        if let Some((page, number, count)) = self.pager.turn() {
            self.port.queue(&self.encoder.page(page, number, count));
        }
        self.port.flush()
    }
}

impl Sink for Serial {
    fn kind(&self) -> &'static str {
        "serial"
    }

    fn name(&self) -> String {
        format!("the serial port {}", self.port.path)
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        if self.queued_seq.replace(event.seq) != Some(event.seq) {
            self.follow_notices();
            self.tell(event);
        }
        if self.desk.stop.is_requested() && self.encoder.format == SerialFormat::Escpos {
            // A printer left in the middle of a picture would take the next run's commands for dots.
            self.port.drop_from(PRINTER_RASTER);
        }
        self.port.flush()
    }

    fn idle(&mut self) -> Result<(), Failure> {
        self.port.flush()?;
        self.follow_notices();
        self.turn_page()?;
        self.serve_requests()?;
        if self.encoder.format == SerialFormat::Framed && self.heartbeat_at <= Instant::now() {
            self.heartbeat_at = Instant::now() + HEARTBEAT_INTERVAL;
            self.port.queue(&self.encoder.heartbeat());
        }
        self.port.flush()
    }

    fn finish(&mut self, _: Ending) -> Result<(), Failure> {
        if (self.pager.has_shown_all() && !self.is_behind) || self.desk.stop.is_requested() {
            return self.port.flush();
        }
        self.idle()?;
        std::thread::sleep(Duration::from_millis(20));
        Err(Failure::Unfinished)
    }
}
