//! Which port, and what is at its other end.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::value_parser;

use crate::clock::seconds;
use crate::sink::typeset::Typesetter;

const PRINTER_WIDTH_PX: u16 = 384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum SerialFormat {
    /// A line of English and a line of Hindi for each caption or status
    Text,
    /// Every event as a line of JSON
    Json,
    /// Checked frames of text and bitmaps, for a microcontroller
    Framed,
    /// Pictures of the text, for a receipt printer
    Escpos,
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Serial")]
pub struct SerialOptions {
    /// Also write to this serial port
    #[arg(long = "serial", value_name = "PORT")]
    pub port: Option<String>,
    /// Bits a second; the rest is 8N1, without flow control
    #[arg(long, value_name = "N", default_value = "115200")]
    pub(super) baud: NonZeroU32,
    /// What is written
    #[arg(long = "serial-format", value_name = "FORMAT", default_value = "text")]
    pub(super) format: SerialFormat,
    /// Pause this long after every 32 bytes, for a receiver with a small buffer
    #[arg(long = "serial-pace", value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    pub(super) pace: Duration,
    /// Wait this long after opening the port, for a board that restarts then
    #[arg(long = "serial-settle", value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    pub(super) settle: Duration,
    /// Draw the Hindi this wide [default: 384 for escpos; no bitmaps for framed]
    #[arg(long = "serial-width", value_name = "PX", value_parser = value_parser!(u16).range(32..=832))]
    width_px: Option<u16>,
    /// The height of a display's page
    #[arg(long = "serial-height", value_name = "PX", default_value_t = 64, value_parser = value_parser!(u16).range(16..=600))]
    pub(super) height_px: u16,
    /// The size of the type [default: 18 for framed, 28 for escpos]
    #[arg(long = "serial-font-size", value_name = "PX", value_parser = value_parser!(u16).range(10..=200))]
    font_size_px: Option<u16>,
    /// How long a display shows each page of a long text
    #[arg(long = "serial-page-time", value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    pub(super) page_time: Duration,
}

impl SerialOptions {
    pub fn check(&self) -> Result<()> {
        let draws = matches!(self.format, SerialFormat::Framed | SerialFormat::Escpos);
        ensure!(draws || self.width_px.is_none(), "--serial-width needs --serial-format framed or escpos");
        let Some(typesetter) = self.typesetter() else { return Ok(()) };
        let (least_width, least_height) = typesetter.least_page_px();
        let fits = typesetter.width_px >= least_width
            && (self.format == SerialFormat::Escpos || usize::from(self.height_px) >= least_height);
        ensure!(fits, "type of this size needs a page of {least_width}x{least_height}; lower --serial-font-size");
        Ok(())
    }

    pub(super) fn typesetter(&self) -> Option<Typesetter> {
        let is_printer = self.format == SerialFormat::Escpos;
        let width_px = self.width_px.or(is_printer.then_some(PRINTER_WIDTH_PX))?;
        let size_px = self.font_size_px.unwrap_or(if is_printer { 28 } else { 18 });
        Some(Typesetter { width_px: width_px.into(), size_px: size_px.into() })
    }
}
