//! Watches a source until it ends or we are stopped: this thread narrates, and others capture, add detailed captions
//! and serve the desk.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use flume::{Receiver, RecvTimeoutError};

use super::attention::Attention;
use super::capture::{Feed, Footage, capture};
use super::clerk::Clerk;
use super::narrator::{Narrator, add_details};
use super::outlets::Outputs;
use super::queue::{Overflow, Queue};
use super::sample::Sampler;
use super::supervisor::Supervisor;
use super::voice::Voice;
use super::{Models, Stamper};
use crate::clock::{STOP_CHECK_INTERVAL, Stop};
use crate::config::Interests;
use crate::desk::{Desk, Flag};
use crate::sink::Ending;
use crate::translate::Translator;

/// A file's quick captions may run this many frames' work ahead of its detailed ones.
const WAITING_DETAIL_FRAMES: usize = 64;
/// For the source to close, which ends any program behind it.
const CAPTURE_PATIENCE: Duration = Duration::from_millis(1500);

pub struct Run {
    pub feed: Feed,
    pub models: Arc<Models>,
    pub interests: Interests,
    pub outputs: Outputs,
    pub stamper: Stamper,
    pub overflow: Overflow,
    pub desk: Arc<Desk>,
}

pub fn run(Run { feed, models, interests, outputs, stamper, overflow, desk }: Run) -> Result<()> {
    let (attention, is_live) = (Attention::new(&interests, &models.detector)?, feed.reopen.is_some());
    let ((queue, footage), pulse) = (Queue::new(1, overflow, &desk.stop), Arc::new(Flag::default()));
    let (report, captured) = flume::bounded(1);
    // Not scoped: it may be blocked on standard input when the run ends.
    thread::spawn({
        let (models, pulse, desk) = (Arc::clone(&models), Arc::clone(&pulse), Arc::clone(&desk));
        move || report.send(capture(feed, &mut Sampler::new(&models, interests.framing), &queue, &pulse, &desk))
    });
    let (voice, closing) = (Voice::new(stamper, outputs, overflow, &desk), Stop::default());
    let (narrated, end) = thread::scope(|scope| {
        let waiting = models.detailer.as_ref().filter(|_| overflow == Overflow::Wait);
        let capacity = waiting.map_or(1, |detailer| WAITING_DETAIL_FRAMES / detailer.frames);
        let (details, jobs) = Queue::new(capacity, overflow, &desk.stop);
        let detailing = scope.spawn(|| add_details(&models, &voice, jobs, &desk.stop));
        let clerk = Clerk { desk: &desk, voice: &voice, translator: &models.translator, models: Some(&models) };
        let closing = &closing;
        scope.spawn(move || clerk.serve(closing, || {}));
        // Also on a panic, or the scope would wait for the clerk for ever.
        let _closes = closing.on_drop();
        let mut narrator = Narrator::new(&models, &voice, &desk, attention, details);
        if is_live {
            narrator.await_camera();
        }
        let narrated = narrate(&mut narrator, footage, &pulse, &desk.stop);
        let end = narrator.finish();
        let detailed = detailing.join().unwrap_or_else(|_| Err(anyhow!("the thread for detailed captions crashed")));
        (narrated.and(detailed), end)
    });
    let was_stopped = desk.stop.is_requested();
    let captured = match captured.recv_timeout(if narrated.is_ok() { CAPTURE_PATIENCE } else { Duration::ZERO }) {
        Err(RecvTimeoutError::Disconnected) => Err(anyhow!("the capture thread crashed")),
        outcome => outcome.unwrap_or(Ok(())),
    };
    let delivered =
        voice.finish(Ending { watched: end, is_whole: narrated.is_ok() && captured.is_ok() && !was_stopped });
    delivered.and(narrated).and(captured)
}

/// Without a camera: serves the desk until we are stopped.
pub fn serve(translator: &Translator, outputs: Outputs, stamper: Stamper, desk: &Arc<Desk>) -> Result<()> {
    let (voice, mut supervisor) = (Voice::new(stamper, outputs, Overflow::DropOldest, desk), Supervisor::ready());
    Clerk { desk, voice: &voice, translator, models: None }.serve(&desk.stop, || supervisor.feed_if(|| true));
    voice.finish(Ending::default())
}

fn narrate(narrator: &mut Narrator, footage: Receiver<Footage>, pulse: &Flag, stop: &Stop) -> Result<()> {
    let mut supervisor = Supervisor::ready();
    while !stop.is_requested() {
        match footage.recv_timeout(STOP_CHECK_INTERVAL) {
            Ok(Footage::FirstHalf(samples)) => narrator.look_ahead(&samples)?,
            Ok(Footage::Whole(clip, filmed_at)) => narrator.watch(&clip, filmed_at)?,
            Ok(Footage::Lost(time, cause)) => narrator.lose(time, cause)?,
            Err(RecvTimeoutError::Timeout) => narrator.wait()?,
            Err(RecvTimeoutError::Disconnected) => break,
        }
        supervisor.feed_if(|| pulse.take());
    }
    Ok(())
}
