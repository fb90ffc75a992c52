//! The kiosk page, the set-up page and the API.

mod api;
mod guard;
mod metrics;
mod options;
mod server;

use std::collections::{BTreeMap, VecDeque};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use axum::body::Bytes;
use serde::Serialize;
use tokio::sync::{Semaphore, broadcast, watch};

use self::guard::Guard;
pub use self::options::WebOptions;
use super::{Failure, Sink, SpeechOptions};
use crate::desk::{Desk, Notice};
use crate::event::{Body, Event, State};
use crate::sync::lock;

const MOST_STREAMS: usize = 64;
const MOST_UPLOADS: usize = 2;
/// A stream's reader may be this far behind before it skips any.
const QUEUED_EVENTS: usize = 256;
const RECENT_CAPTIONS: usize = 7;

/// All that the kiosk page shows. It is sent whole, so a browser that reconnects has missed nothing.
#[derive(Clone, Default, PartialEq, Serialize)]
struct View {
    /// False while the models load.
    ready: bool,
    /// `None` with `--no-camera`.
    camera: Option<State>,
    paused: bool,
    /// Whether this machine speaks, so that the page need not.
    speaks: bool,
    /// Newest first.
    captions: VecDeque<ShownCaption>,
    /// Whether the newest still holds.
    is_current: bool,
    notices: Vec<Notice>,
}

#[derive(Clone, PartialEq, Serialize)]
struct ShownCaption {
    id: String,
    en: String,
    hi: String,
}

impl View {
    fn shows(&self, hindi: &str) -> bool {
        self.captions.iter().any(|caption| caption.hi == hindi) || self.notices.iter().any(|notice| notice.hi == hindi)
    }

    fn update(&mut self, event: &Event) {
        match &event.body {
            Body::Status { state } => (self.camera, self.is_current) = (Some(*state), false),
            Body::Objects { .. } => self.is_current &= !event.ends_caption,
            Body::Caption { en, hi, .. } => {
                let shown = ShownCaption { id: event.id.clone(), en: en.clone(), hi: hi.clone() };
                // A detailed caption comes late, and replaces the quick one.
                if let Some(quick) = self.captions.iter_mut().find(|caption| caption.id == event.id) {
                    *quick = shown;
                } else if !event.is_overtaken {
                    self.captions.retain(|caption| caption.en != *en);
                    self.captions.truncate(RECENT_CAPTIONS - 1);
                    self.captions.push_front(shown);
                    self.is_current = true;
                }
            }
        }
    }
}

#[derive(Clone, Default)]
struct Tally {
    events: BTreeMap<&'static str, u64>,
    last_caption_s: f64,
}

/// Shared with the server's threads.
struct Site {
    desk: Arc<Desk>,
    speech: SpeechOptions,
    zones: serde_json::Value,
    view: watch::Sender<View>,
    events: broadcast::Sender<Arc<str>>,
    pictures: broadcast::Sender<Bytes>,
    tally: Mutex<Tally>,
    last_speech: Arc<tokio::sync::Mutex<Option<(String, Bytes)>>>,
    streams: Arc<Semaphore>,
    uploads: Semaphore,
}

pub struct Web(Arc<Site>);

impl Web {
    /// `None` without an address. `zones` is `None` without a camera.
    pub fn start(
        options: &WebOptions,
        speech: &SpeechOptions,
        zones: Option<impl Serialize>,
        desk: &Arc<Desk>,
    ) -> Result<Option<Self>> {
        let Some(address) = options.http else { return Ok(None) };
        let guard = Guard::new(options.token()?, &options.http_host);
        let listener = TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address} (choose another with --http)"))?;
        log::info!("the kiosk is at http://{}/", listener.local_addr()?);
        let site = Arc::new(Site {
            desk: Arc::clone(desk),
            speech: speech.clone(),
            view: watch::Sender::new(View {
                camera: zones.is_some().then_some(State::Ok),
                speaks: speech.speak,
                ..View::default()
            }),
            zones: serde_json::to_value(zones)?,
            events: broadcast::Sender::new(QUEUED_EVENTS),
            pictures: broadcast::Sender::new(1),
            tally: Mutex::default(),
            last_speech: Arc::default(),
            streams: Arc::new(Semaphore::new(MOST_STREAMS)),
            uploads: Semaphore::new(MOST_UPLOADS),
        });
        server::start(listener, &site, guard)?;
        Ok(Some(Self(site)))
    }

    fn change_view(&self, change: impl FnOnce(&mut View)) {
        self.0.view.send_if_modified(|view| {
            let before = view.clone();
            change(view);
            *view != before
        });
    }
}

impl Sink for Web {
    fn kind(&self) -> &'static str {
        "http"
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        let mut tally = lock(&self.0.tally);
        *tally.events.entry(event.body.name()).or_default() += 1;
        if matches!(event.body, Body::Caption { .. }) {
            tally.last_caption_s = jiff::Timestamp::now().as_second() as f64;
        }
        // Fails only if nobody is listening.
        self.0.events.send(event.to_json().into()).ok();
        self.change_view(|view| view.update(event));
        Ok(())
    }

    fn idle(&mut self) -> Result<(), Failure> {
        let desk = &self.0.desk;
        self.change_view(|view| {
            (view.ready, view.paused, view.notices) = (true, desk.paused.get(), desk.notices.standing());
        });
        Ok(())
    }
}
