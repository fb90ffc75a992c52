//! The wire: opening, settling, pacing, and reopening after an unplugging.

use std::io::{self, ErrorKind, Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serialport::TTYPort;

use super::SerialOptions;
use crate::sink::Failure;

/// Half an Arduino's buffer, so that two chunks between its reads still fit. The port's timeout covers only the wait
/// before a write, which is another reason to keep writes small.
const CHUNK_BYTES: usize = 32;
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
/// A slow write returns this often, to show that it is getting on.
const TURN: Duration = Duration::from_millis(500);

pub struct Port {
    pub path: String,
    options: SerialOptions,
    device: Option<TTYPort>,
    writable_at: Instant,
    message: Vec<u8>,
    /// So that a stalled reader gets no byte twice.
    sent_bytes: usize,
    /// For whoever must draw a display again.
    pub was_reopened: bool,
}

impl Port {
    pub fn new(path: &str, options: &SerialOptions) -> Self {
        let (path, options) = (path.into(), options.clone());
        Self {
            path,
            options,
            device: None,
            writable_at: Instant::now(),
            message: Vec::new(),
            sent_bytes: 0,
            was_reopened: false,
        }
    }

    pub fn open(&mut self) -> Result<&mut TTYPort> {
        if let Some(device) = self.device.take() {
            return Ok(self.device.insert(device));
        }
        let settings = serialport::new(&self.path, self.options.baud.get()).timeout(WRITE_TIMEOUT);
        let advice = "check the path, and that this user is in the dialout group";
        let device = settings.open_native().map_err(|error| anyhow!("{error}; {advice}"))?;
        // Whatever is plugged in now gets the whole message.
        (self.writable_at, self.sent_bytes) = (Instant::now() + self.options.settle, 0);
        Ok(self.device.insert(device))
    }

    /// Follows what is still unsent.
    pub fn queue(&mut self, bytes: &[u8]) {
        self.message.extend_from_slice(bytes);
    }

    /// Gives up what is unsent, from the next `marker` on.
    pub fn drop_from(&mut self, marker: &[u8]) {
        let kept = self.message[self.sent_bytes..].windows(marker.len()).position(|bytes| bytes == marker);
        self.message.truncate(kept.map_or(usize::MAX, |kept| self.sent_bytes + kept));
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        let turn_ends = Instant::now() + TURN;
        self.open().map_err(Failure::Passing)?;
        while let Some((chunk, device)) =
            self.message[self.sent_bytes..].chunks(CHUNK_BYTES).next().zip(self.device.as_mut())
        {
            thread::sleep(self.writable_at.min(turn_ends).saturating_duration_since(Instant::now()));
            if Instant::now() >= turn_ends {
                return Err(Failure::Unfinished);
            }
            match device.write(chunk) {
                Ok(count) => (self.sent_bytes, self.writable_at) = (self.sent_bytes + count, self.next_chunk_at(count)),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    return Err(Failure::Passing(anyhow!("nothing is reading it")));
                }
                Err(error) => return Err(self.lose(error)),
            }
        }
        self.message.clear();
        self.sent_bytes = 0;
        Ok(())
    }

    /// What has arrived, without waiting.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8]) -> Result<&'a [u8], Failure> {
        let device = self.open().map_err(Failure::Passing)?;
        let waiting = serialport::SerialPort::bytes_to_read(device).map_err(io::Error::from);
        match waiting.and_then(|waiting| if waiting > 0 { device.read(buffer) } else { Ok(0) }) {
            Ok(count) => Ok(&buffer[..count]),
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::TimedOut) => Ok(&[]),
            Err(error) => Err(self.lose(error)),
        }
    }

    /// The pause starts when the chunk has left the wire, or at a low baud rate there would be none.
    fn next_chunk_at(&self, sent_bytes: usize) -> Instant {
        let on_the_wire = Duration::from_secs(10 * sent_bytes as u64) / self.options.baud.get();
        Instant::now() + if self.options.pace.is_zero() { Duration::ZERO } else { self.options.pace + on_the_wire }
    }

    /// Closed at once, or a USB adapter would come back under another name.
    fn lose(&mut self, error: io::Error) -> Failure {
        (self.device, self.was_reopened) = (None, true);
        Failure::Passing(error.into())
    }
}
