//! A serial port, as UTF-8 text or JSON lines.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serialport::{SerialPort, SerialPortBuilder};

use super::{Failure, Sink};
use crate::event::Event;

/// Holds any event that `run` makes: ten tags and two sentences.
type Message = heapless::String<8192>;
/// The port's timeout covers only the wait before a write, so writes stay smaller than the driver's buffer.
const CHUNK_BYTES: usize = 64;
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SerialFormat {
    /// A line of English and a line of Hindi for each caption or status
    #[default]
    Text,
    /// Every event as a line of JSON
    Json,
}

pub struct Serial {
    path: String,
    settings: SerialPortBuilder,
    format: SerialFormat,
    port: Option<Box<dyn SerialPort>>,
    /// Of the current event, so that a stalled reader gets no byte twice.
    sent_bytes: usize,
}

impl Serial {
    pub fn open(path: &str, baud: u32, format: SerialFormat) -> Result<Self> {
        let settings = serialport::new(path, baud).timeout(WRITE_TIMEOUT);
        let port = settings.clone().open().map_err(|error| {
            anyhow!("cannot open the serial port {path}: {error}; check the path, and that this user is in the dialout group")
        })?;
        Ok(Self { path: path.into(), settings, format, port: Some(port), sent_bytes: 0 })
    }

    fn write(&mut self, message: &[u8]) -> Result<()> {
        let mut port = self.port.take().map_or_else(|| self.settings.clone().open(), Ok)?;
        while let Some(chunk) = message[self.sent_bytes..].chunks(CHUNK_BYTES).next() {
            match port.write(chunk) {
                Ok(count) => self.sent_bytes += count,
                Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                    self.port = Some(port);
                    bail!("nothing is reading it");
                }
                // The port is closed, and whatever is plugged in next gets the whole message.
                Err(error) => {
                    self.sent_bytes = 0;
                    return Err(error.into());
                }
            }
        }
        (self.port, self.sent_bytes) = (Some(port), 0);
        Ok(())
    }
}

impl Sink for Serial {
    fn name(&self) -> String {
        format!("the serial port {}", self.path)
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        let message: Result<Message, _> = match (self.format, event.body.sentences()) {
            (SerialFormat::Json, _) => heapless::format!("{}\n", event.to_json()),
            (SerialFormat::Text, Some((english, hindi))) => heapless::format!("{english}\r\n{hindi}\r\n"),
            (SerialFormat::Text, None) => return Ok(()),
        };
        let message = message.map_err(|_| Failure::Final(anyhow!("event {} is too long for serial", event.seq)))?;
        self.write(message.as_bytes()).map_err(Failure::Passing)
    }
}
