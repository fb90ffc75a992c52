//! SIMD resizing, with the antialiasing filters that the models were trained on.

use anyhow::Result;
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions};
use image::RgbImage;

/// Keeps its scratch buffers between pictures.
#[derive(Default)]
pub struct Resizer(fast_image_resize::Resizer);

impl Resizer {
    /// The whole picture, stretched to `(width, height)`.
    pub fn stretch(&mut self, picture: &RgbImage, size: (u32, u32)) -> Result<RgbImage> {
        self.resize(picture, size, filtered(FilterType::Bilinear))
    }

    /// Like `stretch`, but Lanczos.
    pub fn stretch_sharply(&mut self, picture: &RgbImage, size: (u32, u32)) -> Result<RgbImage> {
        self.resize(picture, size, filtered(FilterType::Lanczos3))
    }

    /// The central square that spans `fraction` of the shorter side.
    pub fn centre(&mut self, picture: &RgbImage, fraction: f64, side_px: u32) -> Result<RgbImage> {
        let (width, height) = (f64::from(picture.width()), f64::from(picture.height()));
        let side = width.min(height) * fraction;
        let options = filtered(FilterType::Bilinear).crop((width - side) / 2.0, (height - side) / 2.0, side, side);
        self.resize(picture, (side_px, side_px), options)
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
