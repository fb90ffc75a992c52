//! Watches a source until it ends.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::clip::{Clip, read_clips};
use super::gate::Gate;
use super::models::{Models, labels};
use super::outlets::Outlets;
use super::queue::{Overflow, Pushed, Queue};
use super::speech::Speech;
use super::stamper::{Moment, Stamper};
use crate::event::{Body, State};
use crate::sink::Sink;
use crate::source::{Address, Source};
use crate::vision::Object;

/// How long a sink may make no progress after the source has ended.
const SINK_PATIENCE: Duration = Duration::from_secs(10);

/// `address` names the source in errors.
pub fn run(
    (address, mut source): (&Address, Box<dyn Source>),
    models: Arc<Models>,
    sinks: Vec<Box<dyn Sink>>,
    stamper: Stamper,
    overflow: Overflow,
) -> Result<()> {
    let ((queue, clips), sizes) = (Queue::new(1, overflow), Arc::clone(&models));
    let capture = thread::spawn(move || read_clips(source.as_mut(), &sizes, |clip| queue.push(clip) != Pushed::Closed));
    let outlets = Outlets::start(sinks, overflow);
    let mut narrator =
        Narrator { models: &models, stamper, outlets, scene: Some(Scene::default()), now: Duration::ZERO };
    let outcome = clips.into_iter().try_for_each(|clip| narrator.watch(&clip)).and_then(|()| {
        let captured = capture.join().map_err(|_| anyhow!("the capture thread crashed"))?;
        if address.is_live() {
            let moment = narrator.stamper.moment(narrator.now..narrator.now);
            narrator.say(&moment, Body::Status { state: State::CameraLost }, Vec::new())?;
        }
        let ended = || if address.is_live() { Err(anyhow!("the stream ended; check the camera")) } else { Ok(()) };
        captured.and_then(|()| ended()).with_context(|| format!("cannot read {address}"))
    });
    narrator.outlets.finish(SINK_PATIENCE).and(outcome)
}

#[derive(Default)]
struct Scene {
    gate: Gate,
    speech: Speech,
}

struct Narrator<'a> {
    models: &'a Models,
    stamper: Stamper,
    outlets: Outlets,
    /// `None` while the camera cannot see, so that what it sees next is a first view.
    scene: Option<Scene>,
    now: Duration,
}

impl Narrator<'_> {
    fn watch(&mut self, clip: &Clip) -> Result<()> {
        self.now = clip.end;
        let (moment, can_see) = (self.stamper.moment(clip.start..clip.end), !clip.last().view.is_blank());
        if can_see != self.scene.is_some() {
            self.say(&moment, Body::Status { state: if can_see { State::Ok } else { State::CannotSee } }, Vec::new())?;
        }
        let mut scene = self.scene.take().unwrap_or_default();
        if can_see && scene.gate.admits(clip.samples.iter().map(|sample| &sample.view)) {
            self.narrate(clip, &moment, &mut scene.speech)?;
        }
        self.scene = can_see.then_some(scene);
        Ok(())
    }

    fn narrate(&mut self, clip: &Clip, moment: &Moment, speech: &mut Speech) -> Result<()> {
        let objects = self.models.objects(clip).context("the detector failed")?;
        let (labels, tags) =
            (labels(&objects), || Body::Objects { objects: objects.iter().map(Object::tag).collect() });
        if speech.objects_are_news(&labels) {
            self.say(moment, tags(), Vec::new())?;
        }
        let caption = self.models.english(clip, &objects).and_then(|caption| {
            let is_news = speech.sentence_is_news(&caption.english, &labels);
            is_news.then(|| self.models.bilingual(caption, &objects)).transpose()
        });
        match caption {
            Ok(Some((body, warnings))) => self.say(moment, body, warnings),
            Ok(None) => Ok(()),
            Err(error) => self.say(moment, tags(), vec![format!("no caption: {error:#}")]),
        }
    }

    fn say(&mut self, moment: &Moment, body: Body, warnings: Vec<String>) -> Result<()> {
        self.outlets.send(self.stamper.stamp(moment, body, warnings)?)
    }
}
