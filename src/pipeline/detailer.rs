//! Detailed captions: which of a clip's frames SmolVLM2 sees, and what it is asked.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::clip::Clip;
use super::sample::Sample;
use super::view::View;
use crate::vision::Caption;
use crate::vision::smolvlm::SmolVlm;

pub struct Detailer {
    pub model: SmolVlm,
    pub prompt: Option<String>,
    pub frames: usize,
}

impl Detailer {
    pub(super) fn choose(&self, clip: &Clip) -> Vec<Arc<Sample>> {
        let mut samples = clip.samples.clone();
        samples.dedup_by(|a, b| Arc::ptr_eq(a, b));
        samples.retain(|sample| !sample.view.is_blank());
        let views: Vec<_> = samples.iter().map(|sample| &sample.view).collect();
        busiest(&views, self.frames).map(|index| Arc::clone(&samples[index])).collect()
    }

    pub(super) fn caption(&self, chosen: &[Arc<Sample>]) -> Result<Caption> {
        let pictures: Option<Vec<_>> = chosen.iter().map(|sample| sample.for_smolvlm.as_ref()).collect();
        self.model.say(&pictures.context("the frames were sized for other models")?, self.prompt.as_deref())
    }
}

/// In each of `count` equal stretches, the frame where the most happens; the latest, if nothing does.
fn busiest(views: &[&View], count: usize) -> impl Iterator<Item = usize> {
    // Change on both sides is motion. On one side only it is a cut, or a light switched on.
    let motion = |&index: &usize| {
        let change = |other: Option<usize>| Some(views.get(other?)?.changed_cells(views[index]));
        change(index.checked_sub(1)).min(change(Some(index + 1))).unwrap_or(0)
    };
    (0..count).filter_map(move |part| (part * views.len() / count..(part + 1) * views.len() / count).max_by_key(motion))
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;

    fn chosen(bar_edges: &[u32], count: usize) -> Vec<usize> {
        let view = |&edge: &u32| {
            View::of(&RgbImage::from_fn(28, 28, |x, y| Rgb([if x < edge && y < 2 { 200 } else { 0 }; 3])))
        };
        busiest(&bar_edges.iter().map(view).collect::<Vec<_>>().iter().collect::<Vec<_>>(), count).collect()
    }

    #[test]
    fn the_frame_in_the_fastest_motion_is_chosen_and_a_cut_is_not() {
        assert_eq!(chosen(&[0, 1, 4, 8, 9, 9, 28, 28], 1), [2]);
        assert_eq!(chosen(&[5, 5, 5, 5], 1), [3]);
    }

    #[test]
    fn several_frames_are_spread_over_the_clip_and_none_is_repeated() {
        assert_eq!(chosen(&[0, 1, 4, 8, 9, 9, 9, 9], 2), [2, 7]);
        assert_eq!(chosen(&[5], 4), [0]);
    }
}
