//! Footage held in memory, so that no disk or decoder is timed.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::pipeline::clip::CLIP_LENGTH;
use crate::source::{Address, Encoding, Frame, Layout, Opening, PixelFormat, Source};
use crate::vision::Resizer;

const FRAME_SIZE_PX: (u32, u32) = (640, 480);
const CLIP_FRAMES: u32 = 60;
const PHOTOS: [&[u8]; 2] =
    [include_bytes!("../../../samples/astronaut.jpg"), include_bytes!("../../../samples/cat.jpg")];

struct Stored {
    time: Duration,
    bytes: Arc<[u8]>,
    start: usize,
    encoding: Encoding,
}

#[derive(Clone)]
pub struct Film {
    frames: Arc<[Stored]>,
    played: usize,
}

impl Film {
    /// 640x480 YUYV at 30 frames a second. If it `moves`, each clip pans across another photo than the one before.
    pub fn of_photos(clips: u32, moves: bool) -> Result<Self> {
        let (width, height) = FRAME_SIZE_PX;
        let size = (width + 2 * CLIP_FRAMES, height);
        let photos = PHOTOS.iter().map(|photo| yuyv(photo, size)).collect::<Result<Vec<_>>>()?;
        let layout = Layout::new(PixelFormat::Yuyv, (width.into(), height.into()), 2 * size.0 as usize, true)?;
        let frame = |number: u32| {
            let (clip, step) = if moves { (number / CLIP_FRAMES, number % CLIP_FRAMES) } else { (0, 0) };
            let (time, bytes) = (CLIP_LENGTH * number / CLIP_FRAMES, Arc::clone(&photos[clip as usize % photos.len()]));
            Stored { time, bytes, start: 4 * step as usize, encoding: Encoding::Raw(layout) }
        };
        Ok(Self { frames: (0..clips * CLIP_FRAMES).map(frame).collect(), played: 0 })
    }

    pub fn first_clip_of(address: &Address) -> Result<Self> {
        let (mut source, mut frames) = (address.open(&Opening::default())?, Vec::new());
        while let Some(Frame { time, data, encoding }) = source.next_frame()?.filter(|frame| frame.time < CLIP_LENGTH) {
            frames.push(Stored { time, bytes: data.into(), start: 0, encoding });
        }
        Ok(Self { frames: frames.into(), played: 0 })
    }
}

impl Source for Film {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        self.played += 1;
        let stored = self.frames.get(self.played - 1);
        Ok(stored.map(|&Stored { time, ref bytes, start, encoding }| Frame { time, data: &bytes[start..], encoding }))
    }
}

/// In BT.601's full range.
fn yuyv(photo: &[u8], size: (u32, u32)) -> Result<Arc<[u8]>> {
    let picture = Resizer::default().stretch(&image::load_from_memory(photo)?.into_rgb8(), size)?;
    let sample = |(index, pixel): (usize, &image::Rgb<u8>)| {
        let [red, green, blue] = pixel.0.map(f32::from);
        let luma = 0.299 * red + 0.587 * green + 0.114 * blue;
        let chroma = if index.is_multiple_of(2) { 0.564 * (blue - luma) } else { 0.713 * (red - luma) };
        [luma.round() as u8, (chroma + 128.0).round() as u8]
    };
    Ok(picture.pixels().enumerate().flat_map(sample).collect())
}
