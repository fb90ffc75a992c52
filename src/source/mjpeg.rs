//! Splits a stream of JPEG pictures.

use std::io::{BufRead, Read};
use std::time::Duration;

use anyhow::{Result, ensure};
use image::ImageFormat;

use super::{Encoding, Frame, Source};

pub const MOST_PICTURE_BYTES: u64 = 64 << 20;
const START: [u8; 2] = [0xff, 0xd8];

pub struct Mjpeg<Reader> {
    reader: Reader,
    frame_interval: Duration,
    next_time: Duration,
    buffer: Vec<u8>,
}

impl<Reader> Mjpeg<Reader> {
    pub fn new(reader: Reader, frames_per_s: f64) -> Self {
        let frame_interval = Duration::from_secs_f64(frames_per_s.recip());
        Self { reader, frame_interval, next_time: Duration::ZERO, buffer: Vec::new() }
    }
}

impl<Reader: BufRead + Send> Source for Mjpeg<Reader> {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        if !read_jpeg(&mut self.reader, &mut self.buffer)? {
            ensure!(!self.buffer.starts_with(&START), "it is cut short in the middle of a frame; check what wrote it");
            return Ok(None);
        }
        let time = self.next_time;
        self.next_time += self.frame_interval;
        Ok(Some(Frame { time, data: &self.buffer, encoding: Encoding::Compressed(ImageFormat::Jpeg) }))
    }
}

/// Reads the next whole picture, skipping junk and torn pictures. False if the input ends first.
///
/// It walks the segments, because an embedded thumbnail has start and end markers of its own.
pub fn read_jpeg(reader: &mut impl BufRead, picture: &mut Vec<u8>) -> Result<bool> {
    let mut reader = reader.take(MOST_PICTURE_BYTES);
    picture.clear();
    loop {
        if picture.last() != Some(&0xff) {
            reader.read_until(0xff, picture)?;
        }
        if !append(&mut reader, 1, picture)? {
            ensure!(reader.limit() > 0, "it has no whole JPEG picture within {} MB", MOST_PICTURE_BYTES >> 20);
            return Ok(false);
        }
        match (picture[picture.len() - 1], picture.starts_with(&START)) {
            (0xd8, _) => drop(picture.drain(..picture.len() - START.len())),
            (0xd9, true) => return Ok(true),
            (0xc0..=0xcf | 0xda..=0xfe, true) if append(&mut reader, 2, picture)? => {
                let length = u16::from_be_bytes([picture[picture.len() - 2], picture[picture.len() - 1]]);
                append(&mut reader, length.saturating_sub(2).into(), picture)?;
                // A segment's last byte is data, even if it looks like the start of a marker.
                reader.read_until(0xff, picture)?;
            }
            _ => {}
        }
    }
}

fn append(reader: &mut impl Read, count: u64, picture: &mut Vec<u8>) -> Result<bool> {
    Ok(reader.take(count).read_to_end(picture)? as u64 == count)
}
