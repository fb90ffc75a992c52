//! One caption for a whole photo or recording.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::clip::{Clip, read_clips};
use super::sample::Sampler;
use super::{Models, Stamper};
use crate::config::{DEFAULT_NAME, Framing};
use crate::event::{Body, Event, State};
use crate::source::{Address, Opening, Source, open_photo};
use crate::vision::Caption;

/// Emits at least one event, so that results line up with files. A file that fails gets an event with a warning,
/// and the error beside it.
pub fn describe(
    address: &Address,
    models: &Models,
    stamper: &mut Stamper,
    emit: impl FnMut(Event, Option<anyhow::Error>) -> Result<()>,
) -> Result<()> {
    let open = || {
        ensure!(!address.is_live(), "it is not a file; use `jhalak run` for a camera or a stream");
        address.open(&Opening::default())
    };
    describe_source(&address.to_string(), open(), models, stamper, emit)
}

/// The most detailed caption of a photo's file.
pub(super) fn describe_photo(file: Vec<u8>, models: &Models) -> Result<Event> {
    let (mut stamper, mut last) = (Stamper::new(DEFAULT_NAME, None, jiff::Timestamp::now)?, None);
    describe_source("the photo", open_photo(file), models, &mut stamper, |event, error| {
        last = Some(Event { file: None, ..event });
        error.map_or(Ok(()), Err)
    })?;
    last.context("it was not described")
}

fn describe_source(
    address: &str,
    source: Result<Box<dyn Source>>,
    models: &Models,
    stamper: &mut Stamper,
    mut emit: impl FnMut(Event, Option<anyhow::Error>) -> Result<()>,
) -> Result<()> {
    let clip = source.and_then(|source| busiest_clip(source, models)).with_context(|| format!("cannot read {address}"));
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
fn busiest_clip(mut source: Box<dyn Source>, models: &Models) -> Result<Clip> {
    let mut best: Option<((bool, usize), Clip)> = None;
    read_clips(source.as_mut(), &mut Sampler::new(models, Framing::default()), drop, |clip| {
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
