//! One event for a whole photo or recording.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::clip::{Clip, read_clips};
use super::{Models, Stamper};
use crate::event::{Body, Event, State};
use crate::source::{Address, DEFAULT_MJPEG_RATE_HZ};

/// Always gives an event, so that the results line up with the files. The error, if any, is also its warning.
pub fn describe(address: &Address, models: &Models, stamper: &mut Stamper) -> Result<(Event, Option<anyhow::Error>)> {
    let cannot_see = Body::Status { state: State::CannotSee };
    let described = busiest_clip(address, models).with_context(|| format!("cannot read {address}")).and_then(|clip| {
        if clip.last().view.is_blank() {
            return Ok((clip.start..clip.end, (cannot_see.clone(), Vec::new())));
        }
        let objects = models.objects(&clip)?;
        Ok((clip.start..clip.end, models.bilingual(models.english(&clip, &objects)?, &objects)?))
    });
    let ((span, (body, warnings)), error) = match described {
        Ok(described) => (described, None),
        Err(error) => ((Duration::ZERO..Duration::ZERO, (cannot_see, vec![format!("{error:#}")])), Some(error)),
    };
    let moment = stamper.moment(span);
    Ok((Event { file: Some(address.to_string()), ..stamper.stamp(&moment, body, warnings)? }, error))
}

/// The first of the visible clips in which the most changes.
fn busiest_clip(address: &Address, models: &Models) -> Result<Clip> {
    ensure!(!address.is_live(), "it is not a file; use `jhalak run` for a camera or a stream");
    let mut best: Option<((bool, usize), Clip)> = None;
    read_clips(address.open(DEFAULT_MJPEG_RATE_HZ)?.as_mut(), models, |clip| {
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
