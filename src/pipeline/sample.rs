//! A frame made ready for the models: upright, and at each size that is needed.

use std::sync::Mutex;

use anyhow::Result;
use image::metadata::Orientation;
use image::{DynamicImage, Rgb, RgbImage, RgbaImage};

use super::Models;
use super::view::View;
use crate::config::Framing;
use crate::desk::Snapshot;
use crate::source::{Encoding, Frame};
use crate::vision::{Object, Resizer};

const MOST_SNAPSHOT_SIDE_PX: u32 = 800;
const BLANKED: Rgb<u8> = Rgb([128; 3]);

pub struct Sample {
    /// SlowFast's window is cut from this too.
    pub for_detector: RgbImage,
    /// The frame's width over its height, which resizing does not keep.
    pub aspect: f32,
    pub for_smolvlm: Option<RgbImage>,
    pub view: View,
    pub detections: Mutex<Option<Vec<Object>>>,
}

pub struct Sampler<'a> {
    pub models: &'a Models,
    pub framing: Framing,
    resizer: Resizer,
    converted: RgbaImage,
}

impl<'a> Sampler<'a> {
    pub fn new(models: &'a Models, framing: Framing) -> Self {
        Self { models, framing, resizer: Resizer::default(), converted: RgbaImage::default() }
    }

    pub fn sample(&mut self, frame: &Frame) -> Result<Sample> {
        let (orientation, models) = (self.framing.orientation, self.models);
        let side_px = models.detailer.as_ref().map(|detailer| detailer.model.tower.side_px);
        // The small copy is the one to turn.
        let shrunk = |size| turned(models.detector.input_size(turned(size, orientation)), orientation);
        let (size, scaled, whole) = match frame.encoding {
            Encoding::Raw(layout) if side_px.is_none() => {
                layout.convert(frame.data, &mut self.converted)?;
                let size = self.converted.dimensions();
                (size, self.resizer.stretch_padded(&self.converted, shrunk(size))?, None)
            }
            _ => {
                let whole = frame.to_rgb()?;
                (whole.dimensions(), self.resizer.stretch(&whole, shrunk(whole.dimensions()))?, Some(whole))
            }
        };
        let (scaled, (width, height)) = (upright(scaled, orientation), turned(size, orientation));
        let view = View::of(&scaled).within(&self.framing.zones);
        let for_smolvlm = |(whole, side_px)| self.for_smolvlm(&brightened(whole, view.gain), side_px);
        Ok(Sample {
            for_detector: brightened(scaled, view.gain),
            aspect: width as f32 / height as f32,
            for_smolvlm: whole.zip(side_px).map(for_smolvlm).transpose()?,
            view,
            detections: Mutex::default(),
        })
    }

    /// SmolVLM2 speaks of whatever it is shown, so what lies outside the zones is painted over.
    fn for_smolvlm(&mut self, whole: &RgbImage, side_px: u32) -> Result<RgbImage> {
        let mut square = upright(self.resizer.stretch_sharply(whole, (side_px, side_px))?, self.framing.orientation);
        if !self.framing.zones.cover_everything() {
            let is_outside = |x, y| !self.framing.zones.include(x as f32 / side_px as f32, y as f32 / side_px as f32);
            square
                .enumerate_pixels_mut()
                .filter(|&(x, y, _)| is_outside(x, y))
                .for_each(|(.., pixel)| *pixel = BLANKED);
        }
        Ok(square)
    }
}

/// A small copy of the frame for people, made only when it is called.
pub fn snapshot(frame: &Frame, orientation: Orientation) -> Snapshot {
    let (time, data, encoding) = (frame.time, frame.data.to_vec(), frame.encoding);
    Box::new(move || {
        let whole = Frame { time, data: &data, encoding }.to_rgb()?;
        let (width, height) = whole.dimensions();
        let shrunk = |side: u32| (side * MOST_SNAPSHOT_SIDE_PX / width.max(height)).clamp(1, side);
        Ok(upright(Resizer::default().stretch(&whole, (shrunk(width), shrunk(height)))?, orientation))
    })
}

fn brightened(mut picture: RgbImage, gain: f32) -> RgbImage {
    if gain > 1.0 {
        let levels: [u8; 256] = std::array::from_fn(|level| (level as f32 * gain) as u8);
        picture.iter_mut().for_each(|byte| *byte = levels[usize::from(*byte)]);
    }
    picture
}

fn upright(picture: RgbImage, orientation: Orientation) -> RgbImage {
    let mut picture = DynamicImage::from(picture);
    picture.apply_orientation(orientation);
    picture.into_rgb8()
}

fn turned((width, height): (u32, u32), orientation: Orientation) -> (u32, u32) {
    use Orientation::*;
    match orientation {
        Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => (height, width),
        NoTransforms | Rotate180 | FlipHorizontal | FlipVertical => (width, height),
    }
}
