//! What is said about each clip of a run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flume::Receiver;

use super::attention::Attention;
use super::clip::Clip;
use super::gate::Gate;
use super::models::{Models, labels};
use super::queue::Queue;
use super::sample::Sample;
use super::speech::{Candidate, Speech};
use super::stamper::Moment;
use super::voice::Voice;
use crate::clock::Stop;
use crate::desk::Desk;
use crate::engine;
use crate::event::{Body, State};
use crate::vision::{Object, Objects};

/// A clip whose quick caption has gone out, and whose detailed one is to follow.
pub struct DetailJob {
    moment: Moment,
    frames: Vec<Arc<Sample>>,
    objects: Objects,
}

/// Forgotten whenever we cannot or may not see, so that what is seen next is a first view.
#[derive(Default)]
struct Scene {
    gate: Gate,
    speech: Speech,
}

pub struct Narrator<'a> {
    models: &'a Models,
    voice: &'a Voice,
    desk: &'a Desk,
    attention: Attention,
    details: Queue<DetailJob>,
    scene: Scene,
    state: State,
    now: Duration,
}

impl<'a> Narrator<'a> {
    pub fn new(
        models: &'a Models,
        voice: &'a Voice,
        desk: &'a Desk,
        attention: Attention,
        details: Queue<DetailJob>,
    ) -> Self {
        Self { models, voice, desk, attention, details, scene: Scene::default(), state: State::Ok, now: Duration::ZERO }
    }

    /// Makes the first view news, because the last run may have ended on `camera_lost`.
    pub fn await_camera(&mut self) {
        self.state = State::CameraLost;
    }

    /// Runs the detector on a clip's middle frame while the rest is filmed, which halves the wait at its end.
    pub fn look_ahead(&self, first_half: &[Arc<Sample>]) -> Result<()> {
        let wanted =
            !self.desk.paused.get() && self.scene.gate.would_admit(first_half.iter().map(|sample| &sample.view));
        let middle = first_half.last().filter(|middle| wanted && !middle.view.is_blank());
        middle.map(|middle| self.models.detections(middle)).transpose().context("the detector failed").map(drop)
    }

    pub fn watch(&mut self, clip: &Clip, filmed_at: Instant) -> Result<()> {
        self.now = clip.end;
        self.desk.readings().watched_s = clip.end.as_secs_f64();
        let (moment, asked) = (self.voice.moment(clip.start..clip.end), self.desk.description_wanted.take());
        let view = &clip.last().view;
        let can_see = if self.state == State::CannotSee { view.is_clear() } else { !view.is_blank() };
        let state = if can_see { State::Ok } else { State::CannotSee };
        if state != self.state || (asked && state != State::Ok) {
            self.report(&moment, state, Vec::new())?;
        }
        if state != State::Ok || self.desk.paused.get() {
            if state == State::Ok && self.scene.speech.has_sentence() {
                self.voice.end_caption(&moment)?;
            }
            self.forget_scene();
            return Ok(());
        }
        let changed = self.scene.gate.admits(clip.samples.iter().map(|sample| &sample.view));
        self.desk.readings().gate_open = changed;
        if (changed || asked || self.scene.speech.is_owed(clip.end)) && self.narrate(clip, moment, asked)? {
            self.desk.readings().time("latency", filmed_at.elapsed());
        }
        Ok(())
    }

    pub fn lose(&mut self, time: Duration, cause: String) -> Result<()> {
        self.now = time;
        self.forget_scene();
        self.report(&self.voice.moment(time..time), State::CameraLost, vec![cause])
    }

    /// Between clips. With the camera lost none is coming, so "describe now" is answered here.
    pub fn wait(&mut self) -> Result<()> {
        if self.state == State::CameraLost && !self.now.is_zero() && self.desk.description_wanted.take() {
            self.report(&self.voice.moment(self.now..self.now), self.state, Vec::new())?;
        }
        Ok(())
    }

    /// Closes the queue of details, and returns the time watched.
    pub fn finish(self) -> Duration {
        self.now
    }

    fn forget_scene(&mut self) {
        self.scene = Scene::default();
        let mut readings = self.desk.readings();
        (readings.gate_open, readings.objects) = Default::default();
    }

    fn report(&mut self, moment: &Moment, state: State, warnings: Vec<String>) -> Result<()> {
        self.state = state;
        self.voice.say(moment, Body::Status { state }, warnings)
    }

    /// Whether a caption went out.
    fn narrate(&mut self, clip: &Clip, moment: Moment, asked: bool) -> Result<bool> {
        let (attention, speech) = (&self.attention, &mut self.scene.speech);
        // Whoever asks wants the truth about the view, not only about the wanted objects.
        let matters = |object: &Object| if asked { attention.is_in_zone(object) } else { attention.notices(object) };
        let noticed = timed(self.desk, "detector", || self.models.objects_where(clip, matters));
        let noticed = noticed.context("the detector failed")?;
        let objects: Objects = noticed.iter().filter(|object| attention.reports(object)).cloned().collect();
        self.desk.readings().objects = objects.iter().map(Object::tag).collect();
        let (are_news, is_wanted) =
            (speech.objects_are_news(&labels(&objects)), asked || !objects.is_empty() || !attention.is_choosy());
        if !is_wanted && speech.has_sentence() {
            speech.forget_sentence();
            self.voice.end_caption(&moment)?;
        } else if are_news {
            self.voice.say(&moment, tags(&objects), Vec::new())?;
        }
        if !is_wanted {
            return Ok(false);
        }
        let caption = timed(self.desk, "captioner", || self.models.first_caption(clip, &noticed));
        if let Ok(caption) = &caption {
            let followed = labels(objects.iter().filter(|object| attention.follows(object)));
            let candidate = Candidate {
                sentence: &caption.english,
                labels: &labels(&objects),
                followed: &followed,
                time: clip.end,
            };
            if !speech.is_due(&candidate) && !asked {
                return Ok(false);
            }
            speech.note_said(&candidate, attention.cooldown);
        }
        let said =
            caption.and_then(|caption| timed(self.desk, "translator", || self.models.bilingual(caption, &objects)));
        say_caption(self.voice, &moment, &objects, said)?;
        if let Some(detailer) = self.models.second_captioner() {
            self.details.push(DetailJob { moment, frames: detailer.choose(clip), objects });
        }
        Ok(true)
    }
}

fn timed<T>(desk: &Desk, stage: &'static str, work: impl FnOnce() -> T) -> T {
    let (began, result) = (Instant::now(), work());
    desk.readings().time(stage, began.elapsed());
    result
}

/// Works through `jobs` on threads that yield to every other.
pub fn add_details(models: &Models, voice: &Voice, jobs: Receiver<DetailJob>, stop: &Stop) -> Result<()> {
    let Some(detailer) = models.second_captioner() else { return Ok(()) };
    let background = engine::background_threads(rayon::current_num_threads())?;
    jobs.into_iter().take_while(|_| !stop.is_requested()).try_for_each(|DetailJob { moment, frames, objects }| {
        let caption = background.install(|| models.bilingual(detailer.caption(&frames)?, &objects));
        say_caption(voice, &moment, &objects, caption)
    })
}

/// A failure goes out as a warning beside the objects, never as a caption.
fn say_caption(voice: &Voice, moment: &Moment, objects: &[Object], caption: Result<(Body, Vec<String>)>) -> Result<()> {
    let (body, warnings) = caption.unwrap_or_else(|error| (tags(objects), vec![format!("no caption: {error:#}")]));
    voice.say(moment, body, warnings)
}

fn tags(objects: &[Object]) -> Body {
    Body::Objects { objects: objects.iter().map(Object::tag).collect() }
}
