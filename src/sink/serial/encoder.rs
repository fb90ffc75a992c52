//! Each format's bytes, in both directions.

use serde_json::json;

use super::framing::{Frame, MOST_PAYLOAD_BYTES, Splitter};
use super::options::SerialFormat;
use crate::desk::Reply;
use crate::event::{Body, Event};
use crate::sink::typeset::{Bitmap, Typesetter};
use crate::text;

/// The kinds of frame.
const MESSAGE: u8 = b'M';
const ENGLISH: u8 = b'E';
const HINDI: u8 = b'H';
const OBJECTS: u8 = b'O';
const BITMAP: u8 = b'B';
const HEARTBEAT: u8 = b'P';
const DESCRIBE: u8 = b'D';
const TRANSLATE: u8 = b'T';

const PRINTER_RESET: &[u8] = b"\x1b@";
/// Few enough to finish at a slow pace when we are stopped.
const PRINTER_BAND_ROWS: usize = 16;
pub const PRINTER_RASTER: &[u8] = b"\x1dv0\0";
const PRINTER_FEED_THREE_LINES: &[u8] = b"\x1bd\x03";

pub enum Request {
    Describe,
    Translate(String),
}

pub struct Encoder {
    pub format: SerialFormat,
    pub typesetter: Option<Typesetter>,
    message: u8,
    splitter: Splitter,
}

impl Encoder {
    pub fn new(format: SerialFormat, typesetter: Option<Typesetter>) -> Self {
        let splitter = Splitter::new(if format == SerialFormat::Framed { b"\0" } else { b"\r\n" });
        Self { format, typesetter, message: 0, splitter }
    }

    pub fn event(&mut self, event: &Event) -> Vec<u8> {
        match (self.format, &event.body, event.body.sentences()) {
            (SerialFormat::Json, ..) => json_line(&event.to_json()),
            (_, body, Some((english, hindi))) => self.sentences(body.name(), english, hindi),
            (SerialFormat::Text | SerialFormat::Framed, ..) if event.ends_caption => self.sentences("clear", "", ""),
            (SerialFormat::Framed, Body::Objects { objects }, _) => {
                let labels = objects.iter().map(|tag| tag.label).collect::<Vec<_>>().join(",");
                self.message("objects", &[(OBJECTS, &labels)])
            }
            _ => Vec::new(),
        }
    }

    pub fn reply(&mut self, reply: &anyhow::Result<Reply>) -> Vec<u8> {
        match (self.format, reply) {
            (SerialFormat::Json, Ok(Reply { en, hi, warnings })) => {
                json_line(&json!({"type": "translation", "en": en, "hi": hi, "warnings": warnings}).to_string())
            }
            (SerialFormat::Json, Err(error)) => {
                json_line(&json!({"type": "error", "error": error.to_string()}).to_string())
            }
            (_, Ok(reply)) => self.sentences("translation", &reply.en, &reply.hi),
            (_, Err(error)) => self.sentences("error", &error.to_string(), "अनुवाद नहीं हो सका।"),
        }
    }

    pub fn notice(&mut self, english: &str, hindi: &str) -> Vec<u8> {
        match self.format {
            SerialFormat::Json => json_line(&json!({"type": "notice", "en": english, "hi": hindi}).to_string()),
            _ => self.sentences("notice", english, hindi),
        }
    }

    pub fn heartbeat(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.frame(HEARTBEAT, &[], &[], &mut bytes);
        bytes
    }

    pub fn page(&self, page: &Bitmap, number: usize, count: usize) -> Vec<u8> {
        const STRIP_BYTES: usize = MOST_PAYLOAD_BYTES - 8;
        let mut bytes = Vec::new();
        for (index, strip) in page.bytes.chunks(STRIP_BYTES).enumerate() {
            let sizes = [page.width_px, page.height_px(), index * STRIP_BYTES].map(|size| (size as u16).to_be_bytes());
            self.frame(BITMAP, &[&[number as u8, count as u8], sizes.as_flattened()].concat(), strip, &mut bytes);
        }
        bytes
    }

    /// Takes the next byte from the receiver. Anything but a request, such as a board's start-up banner, is ignored.
    pub fn hear(&mut self, byte: u8) -> Option<Request> {
        let piece = self.splitter.push(byte)?;
        let translate = |text: &[u8]| Some(Request::Translate(str::from_utf8(text).ok()?.into()));
        match self.format {
            SerialFormat::Framed => match Frame::read(&piece)? {
                Frame { kind: DESCRIBE, .. } => Some(Request::Describe),
                Frame { kind: TRANSLATE, payload, .. } => translate(&payload),
                _ => None,
            },
            SerialFormat::Escpos => None,
            _ if piece.trim_ascii() == b"describe" => Some(Request::Describe),
            _ => translate(piece.strip_prefix(b"translate ")?),
        }
    }

    fn sentences(&mut self, name: &str, english: &str, hindi: &str) -> Vec<u8> {
        let [english, hindi] = [english, hindi].map(text::tidy);
        match (self.format, self.typesetter) {
            (SerialFormat::Framed, _) => self.message(name, &[(ENGLISH, &english), (HINDI, &hindi)]),
            (SerialFormat::Escpos, Some(typesetter)) => {
                let lines = [hindi, english].into_iter().flat_map(|text| typesetter.lines(&text)).flat_map(printed);
                PRINTER_RESET.iter().copied().chain(lines).chain(PRINTER_FEED_THREE_LINES.iter().copied()).collect()
            }
            _ => format!("{english}\r\n{hindi}\r\n").into(),
        }
    }

    fn message(&mut self, name: &str, texts: &[(u8, &str)]) -> Vec<u8> {
        self.message = self.message.wrapping_add(1);
        let mut bytes = Vec::new();
        self.frame(MESSAGE, &[], name.as_bytes(), &mut bytes);
        for &(kind, text) in texts {
            let text = text::tidy(text);
            let parts = parts(&text);
            for (number, part) in parts.iter().enumerate() {
                self.frame(kind, &[number as u8, parts.len() as u8], part.as_bytes(), &mut bytes);
            }
        }
        bytes
    }

    fn frame(&self, kind: u8, header: &[u8], body: &[u8], bytes: &mut Vec<u8>) {
        Frame { kind, message: self.message, payload: header.iter().chain(body).copied().collect() }.write(bytes);
    }
}

/// At least one. End to end they are the text.
fn parts(mut text: &str) -> Vec<&str> {
    const MOST_BYTES: usize = MOST_PAYLOAD_BYTES - 2;
    let mut parts = Vec::new();
    while parts.is_empty() || !text.is_empty() {
        let length = text::whole_syllables(text, |start| start.len() <= MOST_BYTES).len();
        let (part, rest) = text.split_at(if length > 0 { length } else { text.floor_char_boundary(MOST_BYTES) });
        parts.push(part);
        text = rest;
    }
    parts
}

/// JSON itself lets DEL and the C1 controls through.
fn json_line(json: &str) -> Vec<u8> {
    let escaped = |c: char| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    json.chars().map(escaped).chain(["\n".into()]).collect::<String>().into()
}

fn printed(mut line: Bitmap) -> Vec<u8> {
    // Printers obey DLE EOT, DLE ENQ and DLE DC4 even inside a picture, and the last opens the till. One more dot
    // breaks the pair.
    for at in 1..line.bytes.len() {
        if let [0x10, 0x04 | 0x05 | 0x14] = line.bytes[at - 1..=at] {
            line.bytes[at - 1] = 0x18;
        }
    }
    let band = |rows: &[u8]| {
        let size = [line.row_bytes(), rows.len() / line.row_bytes()].map(|size| (size as u16).to_le_bytes());
        [PRINTER_RASTER, size.as_flattened(), rows].concat()
    };
    line.bytes.chunks(PRINTER_BAND_ROWS * line.row_bytes()).flat_map(band).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_bytes_in_text_never_reach_the_device() {
        let nasty = "a\u{1b}[2J\r\n\0\u{7f}\u{9b}b";
        for (format, allowed) in [(SerialFormat::Text, "\r\n\r\n"), (SerialFormat::Json, "\n")] {
            let reply = Reply { en: nasty.into(), hi: nasty.into(), warnings: vec![nasty.into()] };
            let sent = String::from_utf8(Encoder::new(format, None).reply(&Ok(reply))).unwrap();
            assert_eq!(sent.matches(char::is_control).collect::<String>(), allowed);
        }
    }

    #[test]
    fn a_picture_holds_no_real_time_printer_command() {
        let sent = printed(Bitmap { width_px: 16, bytes: vec![0x10, 0x14, 0x01, 0x10, 0x04, 0x10] });
        assert_eq!(sent, b"\x1dv0\0\x02\0\x03\0\x18\x14\x01\x18\x04\x10");
    }

    #[test]
    fn long_text_is_parted_between_syllables() {
        let text = "क्षत्रिय ".repeat(40);
        let parts = parts(&text);
        assert_eq!(parts.concat(), text);
        assert!(
            parts.iter().all(|part| part.len() <= 238 && ["क्ष", "त्रि", "य", " "].iter().any(|s| part.starts_with(s)))
        );
    }
}
