//! The `framed` format's envelope, and the splitting of what a receiver sends. docs/serial.md is their reference.

use crc::{CRC_16_IBM_3740, Crc};

const VERSION: u8 = 1;
pub const MOST_PAYLOAD_BYTES: usize = 240;
/// Version, kind and message number, the payload, and the CRC.
const MOST_FRAME_BYTES: usize = 3 + MOST_PAYLOAD_BYTES + 2;
const MOST_ENCODED_BYTES: usize = cobs::max_encoding_length(MOST_FRAME_BYTES);
const MOST_LINE_BYTES: usize = 1024;
const CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_IBM_3740);

#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: u8,
    /// Shared by the frames about one event. It wraps around.
    pub message: u8,
    pub payload: heapless::Vec<u8, MOST_PAYLOAD_BYTES>,
}

impl Frame {
    /// A zero comes first too, so that a frame torn by a restart does not spoil the next.
    pub fn write(&self, bytes: &mut Vec<u8>) {
        let mut plain = heapless::Vec::<u8, MOST_FRAME_BYTES>::from_array([VERSION, self.kind, self.message]);
        plain.extend(self.payload.iter().copied());
        plain.extend(CRC.checksum(&plain).to_be_bytes());
        let mut encoded = [0; MOST_ENCODED_BYTES];
        let length = cobs::encode(&plain, &mut encoded);
        bytes.extend([&[0], &encoded[..length], &[0]].into_iter().flatten());
    }

    /// `encoded` is what came between two zeros.
    pub fn read(encoded: &[u8]) -> Option<Self> {
        let mut plain = heapless::Vec::<u8, MOST_ENCODED_BYTES>::from_slice(encoded).ok()?;
        let length = cobs::decode_in_place(&mut plain).ok()?;
        let (checked, sum) = plain[..length].split_last_chunk()?;
        let &[VERSION, kind, message, ref payload @ ..] = checked else { return None };
        let payload = heapless::Vec::from_slice(payload).ok()?;
        (CRC.checksum(checked) == u16::from_be_bytes(*sum)).then_some(Self { kind, message, payload })
    }
}

/// Cuts a stream at its delimiters. A piece that is too long is dropped whole.
pub struct Splitter {
    delimiters: &'static [u8],
    piece: heapless::Vec<u8, MOST_LINE_BYTES>,
    overflowed: bool,
}

impl Splitter {
    pub fn new(delimiters: &'static [u8]) -> Self {
        Self { delimiters, piece: heapless::Vec::new(), overflowed: false }
    }

    pub fn push(&mut self, byte: u8) -> Option<heapless::Vec<u8, MOST_LINE_BYTES>> {
        if !self.delimiters.contains(&byte) {
            self.overflowed |= self.piece.push(byte).is_err();
            return None;
        }
        let overflowed = std::mem::take(&mut self.overflowed);
        Some(std::mem::take(&mut self.piece)).filter(|piece| !overflowed && !piece.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(payload: &[u8]) -> Frame {
        Frame { kind: b'T', message: 7, payload: payload.try_into().unwrap() }
    }

    fn frames(bytes: &[u8]) -> Vec<Frame> {
        let mut splitter = Splitter::new(&[0]);
        bytes.iter().filter_map(|&byte| Frame::read(&splitter.push(byte)?)).collect()
    }

    #[test]
    fn the_bytes_are_those_in_the_manual() {
        let mut bytes = Vec::new();
        Frame { kind: b'D', message: 0, payload: heapless::Vec::new() }.write(&mut bytes);
        assert_eq!(bytes, [0x00, 0x03, 0x01, 0x44, 0x03, 0x3a, 0xa4, 0x00]);
    }

    #[test]
    fn a_frame_with_any_byte_lost_or_changed_is_rejected_and_the_next_is_read() {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        frame("एक\0आदमी".as_bytes()).write(&mut first);
        frame(&[0xff; MOST_PAYLOAD_BYTES]).write(&mut second);
        assert_eq!(frames(&[&[1; 5000], &first[..], &second].concat()).len(), 2);
        for at in 1..first.len() - 1 {
            for replacement in [&[][..], &[first[at] ^ 4]] {
                let stream = [&first[..at], replacement, &first[at + 1..], &second].concat();
                assert_eq!(frames(&stream), [frame(&[0xff; MOST_PAYLOAD_BYTES])], "{at}");
            }
        }
    }
}
