//! The motion gate: which clips are worth running the models on.

use super::view::View;

#[derive(Default)]
pub struct Gate {
    /// The end of the last clip let through. Comparing with it, not the previous frame, catches slow change too.
    reference: Option<View>,
    was_moving: bool,
}

impl Gate {
    /// Lets through the first clip, any that changes, and the one after motion stops: who walked may now stand.
    pub fn admits<'a>(&mut self, views: impl Iterator<Item = &'a View> + Clone) -> bool {
        let Some(last) = views.clone().last() else { return false };
        let admitted = self.would_admit(views.clone());
        if admitted {
            (self.reference, self.was_moving) = (Some(last.clone()), views.clone().any(|view| view.differs_from(last)));
        }
        admitted
    }

    /// If true for the start of a clip, it is true for the whole.
    pub fn would_admit<'a>(&self, mut views: impl Iterator<Item = &'a View>) -> bool {
        self.was_moving
            || self.reference.as_ref().is_none_or(|reference| views.any(|view| view.differs_from(reference)))
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;

    /// A small figure at `x` before a wall.
    fn view(x: u32, wall: u8, figure: u8) -> View {
        let on_figure = |column, row| (x..x + 4).contains(&column) && (40..52).contains(&row);
        View::of(&RgbImage::from_fn(112, 112, |column, row| {
            Rgb([if on_figure(column, row) { figure } else { wall }; 3])
        }))
    }

    #[test]
    fn motion_opens_the_gate_until_one_clip_after_it_stops() {
        let mut gate = Gate::default();
        let admitted =
            [[8, 8], [8, 8], [8, 40], [40, 40], [40, 40]].map(|xs| gate.admits(xs.map(|x| view(x, 100, 20)).iter()));
        assert_eq!(admitted, [true, false, true, true, false]);
    }

    #[test]
    fn exposure_is_not_motion_but_slow_change_adds_up() {
        let mut gate = Gate::default();
        let admitted = [(140, 20), (170, 50), (140, 28), (140, 36)]
            .map(|(wall, figure)| gate.admits([view(8, wall, figure)].iter()));
        assert_eq!(admitted, [true, false, false, true]);
    }
}
