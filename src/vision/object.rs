//! A detected object.

use super::classes::Class;
use crate::event::{MOST_TAGS, Tag};

pub type Objects = heapless::Vec<Object, MOST_TAGS>;

/// A box by its centre and size, as fractions of the picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
}

impl From<[f32; 4]> for Rect {
    fn from([x, y, width, height]: [f32; 4]) -> Self {
        Self { x, y, width, height }
    }
}

impl Rect {
    /// Left, top, right and bottom.
    pub fn edges(self) -> [f32; 4] {
        let (across, down) = (self.width / 2.0, self.height / 2.0);
        [self.x - across, self.y - down, self.x + across, self.y + down]
    }

    /// Intersection over union.
    pub fn overlap(self, other: Self) -> f32 {
        let (a, b) = (self.edges(), other.edges());
        let shared = (a[2].min(b[2]) - a[0].max(b[0])).max(0.0) * (a[3].min(b[3]) - a[1].max(b[1])).max(0.0);
        shared / (self.width * self.height + other.width * other.height - shared).max(f32::EPSILON)
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub class: &'static Class,
    pub score: f32,
    pub rect: Rect,
    /// Where it was one second before, if it was seen then.
    pub earlier: Option<Rect>,
    /// DETR's query vector; empty from other detectors.
    pub appearance: Vec<f32>,
}

impl Object {
    pub const MEASURES: usize = 10;

    /// What R3 reads of an object's geometry: score, box, whether it was tracked, and how far it moved and grew.
    pub fn measures(&self) -> [f32; Self::MEASURES] {
        let Rect { x, y, width, height } = self.rect;
        let shift = |now: f32, then: f32| (now - then) / height.max(0.01);
        let growth = |now: f32, then: f32| (now.max(0.01) / then.max(0.01)).ln();
        let change = self.earlier.map_or([0.0; 4], |then| {
            [shift(x, then.x), shift(y, then.y), growth(width, then.width), growth(height, then.height)]
        });
        let [across, down, wider, taller] = change.map(|amount| (6.0 * amount.abs()).min(3.0));
        [self.score, x, y, width, height, f32::from(self.earlier.is_some()), across, down, wider, taller]
    }

    pub fn tag(&self) -> Tag {
        let rounded = |x: f32| (x.clamp(0.0, 1.0) * 1000.0).round() / 1000.0;
        let Class { label, label_hi, .. } = self.class;
        Tag { label, label_hi, score: rounded(self.score), bounds: self.rect.edges().map(rounded) }
    }
}
