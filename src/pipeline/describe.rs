//! One caption for a whole photo or recording.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::clip::{Clip, read_clips};
use super::sample::Sampler;
use super::{Models, Stamper};
use crate::config::Framing;
use crate::event::{Body, Event, State};
use crate::source::{Address, Opening};
use crate::vision::Caption;

/// Emits at least one event, so that results line up with files. A file that fails gets an event with a warning,
/// and the error beside it.
pub fn describe(
    address: &Address,
    models: &Models,
    stamper: &mut Stamper,
    mut emit: impl FnMut(Event, Option<anyhow::Error>) -> Result<()>,
) -> Result<()> {
    let clip = busiest_clip(address, models).with_context(|| format!("cannot read {address}"));
    let moment = stamper.moment(clip.as_ref().map_or(Duration::ZERO..Duration::ZERO, |clip| clip.start..clip.end));
    let cannot_see = || Body::Status { state: State::CannotSee };
    let mut say = |outcome: Result<(Body, Vec<String>)>| {
        let ((body, warnings), error) = match outcome {
            Ok(said) => (said, None),
            Err(error) => ((cannot_see(), vec![format!("{error:#}")]), Some(error)),
        };
        emit(Event { file: Some(address.to_string()), ..stamper.stamp(&moment, body, warnings)? }, error)
    };
    let (objects, clip) = match clip {
        Ok(clip) if !clip.last().view.is_blank() => (models.objects(&clip).context("the detector failed")?, clip),
        blank_or_failed => return say(blank_or_failed.map(|_| (cannot_see(), Vec::new()))),
    };
    let mut say_caption = |caption: Result<Caption>| {
        say(caption
            .and_then(|caption| models.bilingual(caption, &objects))
            .with_context(|| format!("no caption for {address}")))
    };
    say_caption(models.first_caption(&clip, &objects))?;
    models.second_captioner().map_or(Ok(()), |detailer| say_caption(detailer.caption(&detailer.choose(&clip))))
}

/// The first of the visible clips in which the most changes.
fn busiest_clip(address: &Address, models: &Models) -> Result<Clip> {
    ensure!(!address.is_live(), "it is not a file; use `jhalak run` for a camera or a stream");
    let mut best: Option<((bool, usize), Clip)> = None;
    let (mut source, mut sampler) = (address.open(&Opening::default())?, Sampler::new(models, Framing::default()));
    read_clips(source.as_mut(), &mut sampler, drop, |clip| {
        let visible = clip.samples.iter().map(|sample| &sample.view).filter(|view| !view.is_blank());
        let change = visible.map(|view| view.changed_cells(&clip.last().view)).sum();
        let rank = (!clip.last().view.is_blank(), change);
        if best.as_ref().is_none_or(|(best_rank, _)| rank > *best_rank) {
            best = Some((rank, clip));
        }
        true
    })?;
    best.map(|(_, clip)| clip).context("it has no frames")
}
