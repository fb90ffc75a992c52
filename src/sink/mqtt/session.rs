//! What is said and heard over one connection.
//!
//! Only events go at QoS 1, one at a time, so an acknowledgement can only be theirs and their order holds. Everything
//! else is either said again on each connection or worthless late.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flume::Sender;
use rumqttc::{AsyncClient, Packet, Publish, QoS};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, sleep_until};

use super::Post;
use super::home::Latest;
use super::outbox::Letter;
use super::topics::Topics;
use crate::desk::{Busy, Job, MOST_REQUEST_BYTES, Pending, Reply};
use crate::sync::lock;

const ONLINE: &str = "online";
pub const OFFLINE: &str = "offline";
/// A link that swallows traffic looks healthy until this passes.
const ACKNOWLEDGEMENT_PATIENCE: Duration = Duration::from_secs(8);
const MOST_UNANSWERED: usize = 8;

/// The part of a request that comes back with its reply.
#[derive(Default, Deserialize)]
struct Label {
    #[serde(default)]
    id: Value,
}

pub struct Session<'a> {
    post: &'a Post,
    client: AsyncClient,
    packets: Receiver<Packet>,
    /// With its deadline.
    in_flight: Option<(Letter, Instant)>,
    told: Option<Latest>,
    unanswered: VecDeque<(Value, Pending<Reply>)>,
}

impl<'a> Session<'a> {
    pub fn new(post: &'a Post, client: AsyncClient, packets: Receiver<Packet>) -> Self {
        Self { post, client, packets, in_flight: None, told: None, unanswered: VecDeque::new() }
    }

    /// Ends only in failure.
    pub async fn run(&mut self) -> Result<()> {
        let (post, topics) = (self.post, &self.post.topics);
        let birth = post.discovery.as_ref().map(|(birth, _)| birth);
        let Topics { available, pause, describe, say_again, translate, notice, .. } = topics;
        for topic in [available, pause, describe, say_again, translate, notice].into_iter().chain(birth) {
            self.client.subscribe(topic, QoS::AtMostOnce).await?;
        }
        self.announce().await?;
        loop {
            self.send_news().await?;
            let (deadline, unanswered) = (self.in_flight.as_ref().map(|(_, at)| *at), self.unanswered.front().cloned());
            tokio::select! {
                biased;
                packet = self.packets.recv() => match packet.context("the connection closed")? {
                    Packet::Publish(message) => self.hear(message).await?,
                    _ => self.acknowledge().await?,
                },
                Some((id, Ok(reply))) = async { let (id, pending) = unanswered?; Some((id, pending.recv_async().await)) } => {
                    self.unanswered.pop_front();
                    self.answer(id, reply).await?;
                }
                Some(()) = async { sleep_until(deadline?).await; Some(()) } => bail!("it does not answer"),
                () = post.news.notified() => {}
            }
        }
    }

    pub async fn say_goodbye(&self) -> Result<()> {
        self.retain(&self.post.topics.available, OFFLINE).await?;
        Ok(self.client.disconnect().await?)
    }

    async fn announce(&mut self) -> Result<()> {
        if let Some((_, (topic, message))) = &self.post.discovery {
            self.retain(topic, message).await?;
        }
        self.told = None;
        self.retain(&self.post.topics.available, ONLINE).await
    }

    async fn send_news(&mut self) -> Result<()> {
        let (latest, topics) = (self.post.latest(), &self.post.topics);
        if self.told.as_ref() != Some(&latest) {
            self.retain(&topics.state, &serde_json::to_string(&latest)?).await?;
            self.told = Some(latest);
        }
        if self.in_flight.is_none() {
            let Some(letter) = lock(&self.post.outbox).oldest() else { return Ok(()) };
            self.client.publish(&topics.events, QoS::AtLeastOnce, false, letter.payload.as_str()).await?;
            self.in_flight = Some((letter, Instant::now() + ACKNOWLEDGEMENT_PATIENCE));
        }
        Ok(())
    }

    async fn acknowledge(&mut self) -> Result<()> {
        let Some((letter, _)) = self.in_flight.take() else { return Ok(()) };
        if let Some(happening) = self.post.take_happening(&letter.payload) {
            self.client.publish(&self.post.topics.happened, QoS::AtMostOnce, false, happening).await?;
        }
        self.post.change_outbox(|outbox| outbox.acknowledge(&letter));
        Ok(())
    }

    async fn hear(&mut self, Publish { topic, payload, retain, .. }: Publish) -> Result<()> {
        let (post, topics) = (self.post, &self.post.topics);
        let says = |word: &str| payload.trim_ascii().eq_ignore_ascii_case(word.as_bytes());
        match topic {
            // A retained request would be obeyed again on every connection.
            _ if retain => {}
            // The will of our own last run, which the broker gave up on only now.
            _ if topic == topics.available && says(OFFLINE) => self.retain(&topic, ONLINE).await?,
            _ if topic == topics.pause && (says("ON") || says("OFF")) => post.pause(says("ON")),
            _ if topic == topics.describe => post.desk.description_wanted.set(true),
            _ if topic == topics.say_again => post.desk.repeat_wanted.set(true),
            _ if topic == topics.translate => self.take_request(&payload, Job::Translate).await?,
            _ if topic == topics.notice => self.take_request(&payload, Job::Post).await?,
            _ if post.discovery.as_ref().is_some_and(|(birth, _)| topic == *birth) && says(ONLINE) => {
                self.announce().await?
            }
            _ => {}
        }
        Ok(())
    }

    async fn take_request<T: DeserializeOwned>(
        &mut self,
        payload: &[u8],
        job: fn(T, Sender<Result<Reply>>) -> Job,
    ) -> Result<()> {
        let fits = payload.len() <= MOST_REQUEST_BYTES;
        let Label { id } = fits.then(|| serde_json::from_slice(payload).ok()).flatten().unwrap_or_default();
        let submit = || {
            ensure!(fits, "the request is over {MOST_REQUEST_BYTES} bytes");
            ensure!(self.unanswered.len() < MOST_UNANSWERED, Busy);
            request(payload).map(|request| self.post.desk.submit(|reply| job(request, reply)))
        };
        match submit() {
            Ok(pending) => self.unanswered.push_back((id, pending)),
            Err(error) => self.answer(id, Err(error)).await?,
        }
        Ok(())
    }

    async fn answer(&self, id: Value, reply: Result<Reply>) -> Result<()> {
        let mut message = reply.map_or_else(|error| json!({"error": format!("{error:#}")}), |reply| json!(reply));
        message["id"] = id;
        Ok(self.client.publish(&self.post.topics.reply, QoS::AtMostOnce, false, message.to_string()).await?)
    }

    async fn retain(&self, topic: &str, message: &str) -> Result<()> {
        Ok(self.client.publish(topic, QoS::AtMostOnce, true, message).await?)
    }
}

/// JSON, or the bare text.
fn request<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    let text = str::from_utf8(payload).context("the request is not UTF-8")?;
    match text.trim_start().starts_with('{') {
        true => serde_json::from_str(text).context(r#"the request is not like {"en": "a dog"}"#),
        false => Ok(serde_json::from_value(json!({"en": text}))?),
    }
}
