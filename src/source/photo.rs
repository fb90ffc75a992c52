//! A photo, as a source of one frame.

use std::io::Read;
use std::time::Duration;

use anyhow::{Result, ensure};
use image::ImageFormat;

use super::mjpeg::MOST_PICTURE_BYTES;
use super::{Encoding, Frame, Source};

pub struct Photo {
    data: Vec<u8>,
    format: ImageFormat,
    shown: bool,
}

impl Photo {
    pub fn read(mut reader: impl Read, file_bytes: u64, format: ImageFormat) -> Result<Self> {
        ensure!(file_bytes <= MOST_PICTURE_BYTES, "it is over the limit of {} MB; scale it", MOST_PICTURE_BYTES >> 20);
        let mut data = Vec::new();
        reader.read_to_end(&mut data)?;
        Ok(Self { data, format, shown: false })
    }
}

impl Source for Photo {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let frame = Frame { time: Duration::ZERO, data: &self.data, encoding: Encoding::Compressed(self.format) };
        Ok((!std::mem::replace(&mut self.shown, true)).then_some(frame))
    }
}
