//! A frame as a source delivers it. Most are never looked at, so conversion to RGB waits until it is asked for.

use std::io::Cursor;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage, RgbaImage};

use super::mjpeg;
use super::planes::{self, Plane, Yuv};

pub const FRAME_RATES_HZ: RangeInclusive<f64> = 0.0001..=10_000.0;
pub const MOST_SIDE_PX: u64 = 16_384;
pub const MOST_PIXELS: u64 = 64_000_000;

pub trait Source: Send {
    /// `None` at the end. Times never go back.
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>>;
}

pub struct Frame<'a> {
    /// On the stream's own clock.
    pub time: Duration,
    pub data: &'a [u8],
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Compressed(ImageFormat),
    Raw(Layout),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PixelFormat {
    Yuyv,
    Uyvy,
    Nv12,
    Nv21,
    /// Y, U and V planes. Chroma has one sample for this many pixels, across and down.
    Planar {
        across: usize,
        down: usize,
    },
    Rgb,
    Bgr,
    Grey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    format: PixelFormat,
    width: usize,
    height: usize,
    stride_bytes: usize,
    /// Whether luma spans 0..=255 rather than 16..=235.
    full_range: bool,
}

impl Layout {
    /// A stride too small for a row, such as zero, means that rows are not padded.
    pub fn new(
        format: PixelFormat,
        (width, height): (u64, u64),
        stride_bytes: usize,
        full_range: bool,
    ) -> Result<Self> {
        check_size(width, height)?;
        let (width, height) = (width as usize, height as usize);
        let row_bytes = match format {
            PixelFormat::Yuyv | PixelFormat::Uyvy => 2 * width.next_multiple_of(2),
            PixelFormat::Rgb | PixelFormat::Bgr => 3 * width,
            PixelFormat::Nv12 | PixelFormat::Nv21 => width.next_multiple_of(2),
            PixelFormat::Planar { .. } | PixelFormat::Grey => width,
        };
        Ok(Self { format, width, height, stride_bytes: stride_bytes.max(row_bytes), full_range })
    }

    /// Up to the last sample; padding after the last row is not needed.
    pub fn frame_bytes(&self) -> usize {
        self.planes().iter().map(|plane| plane.offset(self.width - 1, self.height - 1) + 1).max().unwrap_or(0)
    }

    fn planes(&self) -> [Plane; 3] {
        let (stride_bytes, luma_bytes) = (self.stride_bytes, self.stride_bytes * self.height);
        let plane = |start, step_bytes, shifts| Plane { start, stride_bytes, step_bytes, shifts };
        let luma = plane(0, 1, (0, 0));
        match self.format {
            PixelFormat::Yuyv => [plane(0, 2, (0, 0)), plane(1, 4, (1, 0)), plane(3, 4, (1, 0))],
            PixelFormat::Uyvy => [plane(1, 2, (0, 0)), plane(0, 4, (1, 0)), plane(2, 4, (1, 0))],
            PixelFormat::Nv12 => [luma, plane(luma_bytes, 2, (1, 1)), plane(luma_bytes + 1, 2, (1, 1))],
            PixelFormat::Nv21 => [luma, plane(luma_bytes + 1, 2, (1, 1)), plane(luma_bytes, 2, (1, 1))],
            PixelFormat::Planar { across, down } => {
                let shifts = (across.ilog2(), down.ilog2());
                let u = Plane { stride_bytes: stride_bytes.div_ceil(across), ..plane(luma_bytes, 1, shifts) };
                [luma, u, Plane { start: u.start + u.stride_bytes * self.height.div_ceil(down), ..u }]
            }
            PixelFormat::Rgb => [0, 1, 2].map(|start| plane(start, 3, (0, 0))),
            PixelFormat::Bgr => [2, 1, 0].map(|start| plane(start, 3, (0, 0))),
            PixelFormat::Grey => [luma; 3],
        }
    }

    /// Reuses `picture`, whose alpha is only padding.
    pub fn convert(self, data: &[u8], picture: &mut RgbaImage) -> Result<()> {
        ensure!(data.len() >= self.frame_bytes(), "a frame has {} of its {} bytes", data.len(), self.frame_bytes());
        if picture.dimensions() != (self.width as u32, self.height as u32) {
            *picture = RgbaImage::new(self.width as u32, self.height as u32);
        }
        let is_yuv = !matches!(self.format, PixelFormat::Rgb | PixelFormat::Bgr | PixelFormat::Grey);
        let yuv = is_yuv.then_some(if self.full_range { Yuv::FULL_RANGE } else { Yuv::VIDEO_RANGE });
        planes::to_rgb(self.planes(), yuv, data, picture);
        Ok(())
    }
}

fn check_size(width: u64, height: u64) -> Result<()> {
    let fits = [width, height].iter().all(|side| (1..=MOST_SIDE_PX).contains(side)) && width * height <= MOST_PIXELS;
    let megapixels = MOST_PIXELS / 1_000_000;
    ensure!(
        fits,
        "a {width}x{height} picture is outside the limits of {MOST_SIDE_PX} px a side and {megapixels} megapixels; scale it"
    );
    Ok(())
}

impl Frame<'_> {
    pub fn to_rgb(&self) -> Result<RgbImage> {
        match self.encoding {
            Encoding::Raw(layout) => {
                let mut padded = RgbaImage::default();
                layout.convert(self.data, &mut padded).map(|()| DynamicImage::from(padded).into_rgb8())
            }
            Encoding::Compressed(format) => decode(self.data, format),
        }
    }
}

/// The picture upright, as its EXIF data says.
fn decode(data: &[u8], format: ImageFormat) -> Result<RgbImage> {
    const DAMAGED: &str = "the picture is cut short or damaged; save or copy it again";
    // The JPEG decoder fills a missing end with grey and reports success.
    ensure!(format != ImageFormat::Jpeg || mjpeg::read_jpeg(&mut &data[..], &mut Vec::new())?, DAMAGED);
    let mut decoder = ImageReader::with_format(Cursor::new(data), format).into_decoder().context(DAMAGED)?;
    let (width, height) = decoder.dimensions();
    check_size(width.into(), height.into())?;
    let orientation = decoder.orientation().context(DAMAGED)?;
    let mut picture = DynamicImage::from_decoder(decoder).context(DAMAGED)?;
    picture.apply_orientation(orientation);
    Ok(picture.into_rgb8())
}
