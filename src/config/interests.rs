//! Which way is up, where to look, and what is worth saying.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use image::metadata::Orientation;
use serde::Serialize;

use crate::clock::seconds;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Rotation {
    #[value(name = "0")]
    None,
    #[value(name = "90")]
    Quarter,
    #[value(name = "180")]
    Half,
    #[value(name = "270")]
    ThreeQuarters,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Flip {
    Horizontal,
    Vertical,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "What to look at and say")]
pub struct InterestOptions {
    /// Turn the picture clockwise
    #[arg(long, value_name = "DEGREES", default_value = "0")]
    rotate: Rotation,
    /// Mirror the picture, after turning it
    #[arg(long)]
    flip: Option<Flip>,
    /// Report only what is inside this box, whose edges run from 0 to 1; may be repeated
    #[arg(long, value_name = "LEFT,TOP,RIGHT,BOTTOM")]
    watch: Vec<Zone>,
    /// Report nothing inside this box; may be repeated
    #[arg(long, value_name = "LEFT,TOP,RIGHT,BOTTOM")]
    ignore: Vec<Zone>,
    /// Report only these objects, and speak only while one is in view
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    only: Vec<String>,
    /// The least time between captions, unless someone comes or goes
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    cooldown: Duration,
}

#[derive(Clone)]
pub struct Framing {
    pub orientation: Orientation,
    pub zones: Zones,
}

impl Default for Framing {
    fn default() -> Self {
        Self { orientation: Orientation::NoTransforms, zones: Zones::default() }
    }
}

#[derive(Clone, Default)]
pub struct Interests {
    pub framing: Framing,
    /// Empty means everything.
    pub labels: Vec<String>,
    pub cooldown: Duration,
}

impl From<InterestOptions> for Interests {
    fn from(InterestOptions { rotate, flip, watch, ignore, only, cooldown }: InterestOptions) -> Self {
        use Orientation::*;
        let plain = [NoTransforms, Rotate90, Rotate180, Rotate270];
        let mirrored = [FlipHorizontal, Rotate90FlipH, FlipVertical, Rotate270FlipH];
        let orientation = match flip {
            None => plain[rotate as usize],
            Some(Flip::Horizontal) => mirrored[rotate as usize],
            Some(Flip::Vertical) => mirrored[(rotate as usize + 2) % 4],
        };
        let labels = only.iter().map(|label| label.trim().to_owned()).filter(|label| !label.is_empty()).collect();
        Self { framing: Framing { orientation, zones: Zones { watched: watch, ignored: ignore } }, labels, cooldown }
    }
}

/// Left, top, right and bottom of the upright picture, from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Zone([f32; 4]);

impl Zone {
    fn holds(self, x: f32, y: f32) -> bool {
        let [left, top, right, bottom] = self.0;
        (left..=right).contains(&x) && (top..=bottom).contains(&y)
    }
}

impl FromStr for Zone {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "a zone is four numbers from 0 to 1, such as 0,0.5,1,1 for the lower half";
        let edges = text.split(',').map(|edge| edge.trim().parse().ok()).collect::<Option<Vec<f32>>>();
        let edges @ [left, top, right, bottom] = edges.and_then(|edges| edges.try_into().ok()).context(FORM)?;
        ensure!(left < right && top < bottom && edges.iter().all(|edge| (0.0..=1.0).contains(edge)), FORM);
        Ok(Self(edges))
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Zones {
    /// Empty means the whole picture.
    pub watched: Vec<Zone>,
    pub ignored: Vec<Zone>,
}

impl Zones {
    pub fn cover_everything(&self) -> bool {
        self.watched.is_empty() && self.ignored.is_empty()
    }

    /// Whether any of a small box may matter, however thin a watched zone is.
    pub fn touch(&self, [left, top, right, bottom]: [f32; 4]) -> bool {
        let overlaps = |Zone(zone): &Zone| zone[0] < right && left < zone[2] && zone[1] < bottom && top < zone[3];
        let is_ignored = self.ignored.iter().any(|zone| zone.holds((left + right) / 2.0, (top + bottom) / 2.0));
        (self.watched.is_empty() || self.watched.iter().any(overlaps)) && !is_ignored
    }

    pub fn include(&self, x: f32, y: f32) -> bool {
        let holds = |zone: &Zone| zone.holds(x, y);
        (self.watched.is_empty() || self.watched.iter().any(holds)) && !self.ignored.iter().any(holds)
    }
}

#[cfg(test)]
mod tests {
    use image::{DynamicImage, GrayImage};

    use super::*;

    #[test]
    fn each_orientation_is_its_turn_and_then_its_flip() {
        let picture = DynamicImage::from(GrayImage::from_fn(3, 2, |x, y| [(x + 3 * y) as u8].into()));
        for (quarters, &rotate) in Rotation::value_variants().iter().enumerate() {
            let turned = (0..quarters).fold(picture.clone(), |picture, _| picture.rotate90());
            let flips = [None, Some(Flip::Horizontal), Some(Flip::Vertical)];
            for (flip, expected) in flips.into_iter().zip([turned.clone(), turned.fliph(), turned.flipv()]) {
                let (watch, ignore, only, cooldown) = Default::default();
                let interests = Interests::from(InterestOptions { rotate, flip, watch, ignore, only, cooldown });
                let mut found = picture.clone();
                found.apply_orientation(interests.framing.orientation);
                assert_eq!(found, expected, "{rotate:?} {flip:?}");
            }
        }
    }

    #[test]
    fn a_zone_in_pixels_or_inside_out_is_refused() {
        for zone in ["0,0,640,480", "1,0,0,1", "0,0,1", "0,0,1,nan", ""] {
            assert!(zone.parse::<Zone>().is_err(), "{zone}");
        }
    }
}
