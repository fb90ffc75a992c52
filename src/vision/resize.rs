//! SIMD resizing, with the antialiasing filters that the models were trained on.

use anyhow::Result;
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions};
use image::{RgbImage, RgbaImage};

use super::Rect;

/// Keeps its scratch buffers between pictures.
#[derive(Default)]
pub struct Resizer(fast_image_resize::Resizer);

impl Resizer {
    /// The whole picture, stretched to `(width, height)`.
    pub fn stretch(&mut self, picture: &RgbImage, size: (u32, u32)) -> Result<RgbImage> {
        self.resize(picture, size, filtered(FilterType::Bilinear))
    }

    /// Gives exactly what `stretch` does, and sooner, from pixels whose fourth byte is padding.
    pub fn stretch_padded(&mut self, picture: &RgbaImage, (width, height): (u32, u32)) -> Result<RgbImage> {
        let source = ImageRef::new(picture.width(), picture.height(), picture, PixelType::U8x4)?;
        let (mut padded, mut resized) = (Image::new(width, height, PixelType::U8x4), RgbImage::new(width, height));
        self.0.resize(&source, &mut padded, &filtered(FilterType::Bilinear).use_alpha(false))?;
        for (pixel, padded) in resized.as_chunks_mut::<3>().0.iter_mut().zip(padded.buffer().as_chunks::<4>().0) {
            pixel.copy_from_slice(&padded[..3]);
        }
        Ok(resized)
    }

    /// Like `stretch`, but Lanczos.
    pub fn stretch_sharply(&mut self, picture: &RgbImage, size: (u32, u32)) -> Result<RgbImage> {
        self.resize(picture, size, filtered(FilterType::Lanczos3))
    }

    /// One part of the picture, stretched to a square.
    pub fn cut(&mut self, picture: &RgbImage, part: Rect, side_px: u32) -> Result<RgbImage> {
        // Whole pixels, so that rounding cannot push the part over an edge.
        let span = |from: f32, to: f32, extent: u32| {
            let first = ((from * extent as f32).round() as u32).min(extent - 1);
            (f64::from(first), f64::from(((to * extent as f32).round() as u32).clamp(first + 1, extent) - first))
        };
        let [left, top, right, bottom] = part.edges();
        let ((left, width), (top, height)) = (span(left, right, picture.width()), span(top, bottom, picture.height()));
        self.resize(picture, (side_px, side_px), filtered(FilterType::Bilinear).crop(left, top, width, height))
    }

    fn resize(&mut self, picture: &RgbImage, (width, height): (u32, u32), options: ResizeOptions) -> Result<RgbImage> {
        let mut resized = RgbImage::new(width, height);
        let source = ImageRef::new(picture.width(), picture.height(), picture, PixelType::U8x3)?;
        let mut target = Image::from_slice_u8(width, height, &mut resized, PixelType::U8x3)?;
        self.0.resize(&source, &mut target, &options)?;
        Ok(resized)
    }
}

fn filtered(filter: FilterType) -> ResizeOptions {
    ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_changes_no_pixel() {
        let padded = RgbaImage::from_fn(67, 41, |x, y| [x * y, 7 * x, x * x + y, 0].map(|level| level as u8).into());
        let (plain, mut resizer) = (image::DynamicImage::from(padded.clone()).into_rgb8(), Resizer::default());
        for size in [(32, 32), (67, 41), (96, 20)] {
            assert!(resizer.stretch_padded(&padded, size).unwrap() == resizer.stretch(&plain, size).unwrap());
        }
    }
}
