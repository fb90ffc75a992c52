//! YUV4MPEG2: a header line, then raw frames.

use std::io::{BufRead, Read};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{Encoding, Frame, Layout, PixelFormat, Source};

pub const MAGIC: &[u8] = b"YUV4MPEG2 ";
const MOST_LINE_BYTES: u64 = 1024;
const CUT_SHORT: &str = "it is cut short in the middle of a frame; check what wrote it";

pub struct Y4m<Reader> {
    reader: Reader,
    layout: Layout,
    frames_per_s: f64,
    frames_read: u64,
    buffer: Vec<u8>,
}

impl<Reader: BufRead> Y4m<Reader> {
    pub fn open(mut reader: Reader) -> Result<Self> {
        const BAD_HEADER: &str = "its Y4M header lacks a valid size or frame rate; write it again with ffmpeg";
        let mut buffer = Vec::new();
        reader.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut buffer)?;
        ensure!(buffer.starts_with(MAGIC) && buffer.ends_with(b"\n"), BAD_HEADER);
        let header = String::from_utf8_lossy(&buffer);
        let field = |key: &str| header.split_ascii_whitespace().skip(1).find_map(|field| field.strip_prefix(key));
        let number = |text: Option<&str>| text.and_then(|text| text.parse::<u64>().ok()).context(BAD_HEADER);
        let (frames, seconds) = field("F").and_then(|rate| rate.split_once(':')).unzip();
        let frames_per_s = number(frames)? as f64 / number(seconds)? as f64;
        ensure!(super::FRAME_RATES_HZ.contains(&frames_per_s), BAD_HEADER);
        let format = match field("C").unwrap_or("420") {
            "420" | "420jpeg" | "420mpeg2" | "420paldv" => PixelFormat::Planar { across: 2, down: 2 },
            "422" => PixelFormat::Planar { across: 2, down: 1 },
            "444" => PixelFormat::Planar { across: 1, down: 1 },
            "mono" => PixelFormat::Grey,
            other => bail!("its Y4M colour format {other:?} is not supported; write it with `-pix_fmt yuv420p`"),
        };
        let layout =
            Layout::new(format, (number(field("W"))?, number(field("H"))?), 0, field("XCOLORRANGE=") == Some("FULL"))?;
        Ok(Self { reader, layout, frames_per_s, frames_read: 0, buffer })
    }
}

impl<Reader: BufRead + Send> Source for Y4m<Reader> {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        self.buffer.clear();
        if self.reader.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut self.buffer)? == 0 {
            return Ok(None);
        }
        ensure!(self.buffer.starts_with(b"FRAME"), "frame {} is damaged; check what wrote it", self.frames_read + 1);
        self.buffer.clear();
        let frame_bytes = self.layout.frame_bytes();
        ensure!(self.reader.by_ref().take(frame_bytes as u64).read_to_end(&mut self.buffer)? == frame_bytes, CUT_SHORT);
        let time = Duration::from_secs_f64(self.frames_read as f64 / self.frames_per_s);
        self.frames_read += 1;
        Ok(Some(Frame { time, data: &self.buffer, encoding: Encoding::Raw(self.layout) }))
    }
}
