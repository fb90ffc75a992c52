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

use self::encoder::{Encoder, Request};
use self::options::SerialFormat;
pub use self::options::SerialOptions;
use self::pager::Pager;
use self::port::Port;
use super::{Failure, Sink};
use crate::desk::{Desk, Job, Notice, Pending, Question, Reply};
use crate::event::Event;
use crate::text;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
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
        if let Some((_, hindi)) = event.body.sentences().filter(|_| self.is_display()) {
            self.latest = Some(event.clone());
            if !self.notices.is_empty() {
                return;
            }
            self.display(hindi);
        }
        self.port.queue(&self.encoder.event(event));
    }

    fn follow_notices(&mut self) {
        let told = std::mem::replace(&mut self.notices, self.desk.notices.standing());
        if !self.is_display() {
            let new = self.notices.iter().filter(|notice| !told.contains(notice));
            new.for_each(|notice| self.port.queue(&self.encoder.notice(&notice.en, &notice.hi)));
        } else if told != self.notices {
            if let Some(latest) = self.latest.clone().filter(|_| self.notices.is_empty()) {
                return self.tell(&latest);
            }
            let (english, hindi): (Vec<_>, Vec<_>) =
                self.notices.iter().map(|notice| (&*notice.en, &*notice.hi)).unzip();
            let (english, hindi) = (english.join(" "), hindi.join(" "));
            self.port.queue(&self.encoder.notice(&english, &hindi));
            self.display(&hindi);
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
                _ => {}
            }
        }
        while let Some(reply) = self.unanswered.front().and_then(|pending| pending.try_recv().ok()) {
            self.unanswered.pop_front();
            self.port.queue(&self.encoder.reply(&reply));
            if let Some(reply) = reply.ok().filter(|_| self.notices.is_empty()) {
                self.display(&reply.hi);
            }
        }
        Ok(())
    }

    fn turn_page(&mut self) -> Result<(), Failure> {
        self.port.flush()?;
        if std::mem::take(&mut self.port.is_new) {
            self.pager.rewind();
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

    fn finish(&mut self, _: Duration) -> Result<(), Failure> {
        if self.pager.has_shown_all() || self.desk.stop.is_requested() {
            return self.port.flush();
        }
        self.idle()?;
        std::thread::sleep(Duration::from_millis(20));
        Err(Failure::Unfinished)
    }
}
