//! MQTT: an event goes into the outbox, and leaves it only when the broker has acknowledged it.

mod home;
mod link;
mod options;
mod outbox;
mod session;
mod topics;

use std::collections::VecDeque;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::sync::Notify;

use self::home::Latest;
pub use self::link::probe_broker;
use self::options::Broker;
pub use self::options::MqttOptions;
use self::outbox::Outbox;
use self::topics::Topics;
use crate::desk::Desk;
use crate::event::Event;
use crate::sync::lock;

const KIND: &str = "mqtt";
/// An event that reaches the broker later than this is history, and fires no automation.
const FRESH_TIME: Duration = Duration::from_secs(10);
const MOST_FRESH_EVENTS: usize = 64;

struct Fresh {
    made_at: Instant,
    payload: String,
    happening: String,
}

/// Shared with the thread that talks to the broker.
struct Post {
    broker: Broker,
    topics: Topics,
    /// Home Assistant's birth topic, and our topic and message for it.
    discovery: Option<(String, (String, String))>,
    /// A file that exists while we are paused, so that a power cut does not start the captions again.
    pause_marker: PathBuf,
    desk: Arc<Desk>,
    outbox: Mutex<Outbox>,
    latest: Mutex<Latest>,
    fresh: Mutex<VecDeque<Fresh>>,
    news: Notify,
    closing: Notify,
}

pub struct Mqtt {
    post: Arc<Post>,
    thread: JoinHandle<()>,
}

impl Mqtt {
    /// `None` without a broker. It connects in the background, because a board often starts before its broker.
    pub fn start(options: &MqttOptions, name: &str, state_folder: &Path, desk: &Arc<Desk>) -> Result<Option<Self>> {
        let Some(broker) = options.broker()? else { return Ok(None) };
        let (connection, topics) = (options.connection(&broker, options.client_id.as_deref())?, Topics::of(name));
        let outbox =
            Outbox::open(&state_folder.join(format!("outbox-{name}.redb")), options.outbox_events.get().into())?;
        let pause_marker = state_folder.join(format!("paused-{name}"));
        if pause_marker.exists() {
            log::warn!("paused, as it was left; publish OFF on {} to resume", topics.pause);
            desk.paused.set(true);
        }
        let prefix = &options.discovery_prefix;
        let discovery = || (format!("{prefix}/status"), home::discovery(prefix, name, &topics));
        let (discovery, outbox) = ((!options.no_discovery).then(discovery), Mutex::new(outbox));
        let (latest, fresh, news, closing) = Default::default();
        let post = Arc::new(Post {
            broker,
            topics,
            discovery,
            pause_marker,
            desk: Arc::clone(desk),
            outbox,
            latest,
            fresh,
            news,
            closing,
        });
        let (runtime, shared) = (link::runtime()?, Arc::clone(&post));
        let thread = thread::spawn(move || {
            runtime.block_on(link::stay_connected(&shared, connection));
            // A name lookup may still be waiting for a dead network.
            runtime.shutdown_background();
        });
        Ok(Some(Self { post, thread }))
    }

    /// Returns once the event is on disk. It never waits for the broker.
    pub fn keep(&self, event: &Event) -> Result<()> {
        let (post, payload) = (&self.post, event.to_json());
        let mut fresh = lock(&post.fresh);
        if fresh.len() == MOST_FRESH_EVENTS {
            fresh.pop_front();
        }
        fresh.push_back(Fresh { made_at: Instant::now(), payload: payload.clone(), happening: home::happening(event) });
        drop(fresh);
        lock(&post.latest).update(event);
        post.change_outbox(|outbox| outbox.push(payload));
        post.news.notify_one();
        ensure!(!self.thread.is_finished(), "the thread for {} crashed", post.broker);
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        lock(&self.post.outbox).is_full()
    }

    pub fn waiting_events(&self) -> u64 {
        lock(&self.post.outbox).waiting()
    }

    /// Says goodbye to the broker. Returns what to tell the user of any events that did not reach it.
    pub fn close(self) -> Option<String> {
        self.post.closing.notify_one();
        self.thread.join().ok();
        let mut outbox = lock(&self.post.outbox);
        let fate = match outbox.close() {
            0 => "they are in the outbox, and go out when jhalak next runs with it".into(),
            lost => format!("{lost} of them are lost, because the outbox cannot be written"),
        };
        (outbox.waiting() > 0)
            .then(|| format!("{} events did not reach {}; {fate}", outbox.waiting(), self.post.broker))
    }
}

impl Post {
    fn latest(&self) -> Latest {
        let mut latest = lock(&self.latest).clone();
        (latest.paused, latest.dropped) = (self.desk.paused.get(), lock(&self.outbox).dropped);
        latest
    }

    fn pause(&self, paused: bool) {
        self.desk.paused.set(paused);
        let marked = match (paused, self.pause_marker.exists()) {
            (true, false) => File::create(&self.pause_marker).and_then(|marker| marker.sync_all()),
            (false, true) => fs::remove_file(&self.pause_marker),
            _ => Ok(()),
        };
        if let Err(error) = marked {
            log::warn!("the pause switch will not be remembered: {error}");
        }
    }

    fn change_outbox(&self, change: impl FnOnce(&mut Outbox)) {
        let mut outbox = lock(&self.outbox);
        change(&mut outbox);
        let mut readings = self.desk.readings();
        (readings.output(KIND).waiting, readings.output(KIND).dropped) = (outbox.waiting(), outbox.dropped);
    }

    fn note_problem(&self, problem: Option<&str>) {
        self.desk.readings().output(KIND).problem = problem.map(str::to_owned);
    }

    /// The message for the event entity, if this event was made just now.
    fn take_happening(&self, payload: &str) -> Option<String> {
        let mut fresh = lock(&self.fresh);
        let index = fresh.iter().position(|fresh| fresh.payload == payload)?;
        fresh.remove(index).filter(|fresh| fresh.made_at.elapsed() < FRESH_TIME).map(|fresh| fresh.happening)
    }
}
