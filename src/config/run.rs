//! What `run` watches, and where it speaks.

use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde::Deserialize;

use super::{ModelConfig, ModelOptions};
use crate::sink::{Broker, SerialFormat};
use crate::source::{Address, DEFAULT_MJPEG_RATE_HZ, FRAME_RATES_HZ};

pub const DEFAULT_NAME: &str = "camera";
const MOST_NAME_BYTES: usize = 128;
const MOST_CONFIG_BYTES: u64 = 1 << 20;

/// The flags of `run`, which are also the top-level keys of a config file.
#[derive(Args, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RunOptions {
    /// A camera, a photo or video file, an rtsp:// URL, or - for Y4M or MJPEG on stdin [default: /dev/video0]
    source: Option<PathBuf>,
    /// Print events as JSON lines
    #[arg(long)]
    json: bool,
    /// This device's name in events and in the MQTT topic [default: camera]
    #[arg(long)]
    name: Option<String>,
    /// Where event numbers are kept between runs [default: ~/.local/state/jhalak]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// A TOML file of these options; flags win over it
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
    /// Treat a file or pipe as a live camera: keep to its pace, and drop clips rather than fall behind
    #[arg(long)]
    realtime: bool,
    /// Start a file again when it ends
    #[arg(long = "loop")]
    #[serde(rename = "loop")]
    looped: bool,
    /// Frames a second of an MJPEG stream [default: 30]
    #[arg(long, value_name = "N")]
    fps: Option<f64>,
    /// Also write to this serial port
    #[arg(long, value_name = "PORT")]
    serial: Option<String>,
    /// [default: 115200]
    #[arg(long, value_name = "N")]
    baud: Option<NonZeroU32>,
    /// [default: text]
    #[arg(long, value_name = "FORMAT")]
    serial_format: Option<SerialFormat>,
    /// Also publish to this broker, on jhalak/NAME/events
    #[arg(long, value_name = "mqtt[s]://HOST:PORT")]
    mqtt: Option<String>,
    #[arg(skip)]
    models: ModelOptions,
}

pub struct RunConfig {
    pub source: Address,
    pub json: bool,
    pub name: String,
    pub state_folder: PathBuf,
    pub realtime: bool,
    pub looped: bool,
    pub mjpeg_rate_hz: f64,
    pub serial_port: Option<String>,
    pub baud: u32,
    pub serial_format: SerialFormat,
    pub broker: Option<Broker>,
    pub models: ModelConfig,
}

impl RunOptions {
    /// The options in the file that `--config` names, or none.
    pub fn read_file(&self) -> Result<Self> {
        let Some(path) = &self.config else { return Ok(Self::default()) };
        let read = || -> Result<Self> {
            let facts = fs::metadata(path)?;
            ensure!(facts.is_file() && facts.len() <= MOST_CONFIG_BYTES, "it is not a file of at most 1 MB");
            let text = fs::read_to_string(path)?;
            toml::from_str(&text).map_err(|error| {
                let line = text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&byte| byte == b'\n');
                anyhow!("line {}: {}", line.count() + 1, error.message())
            })
        };
        read().with_context(|| format!("cannot use the config file {}", path.display()))
    }

    /// Flags win over the `file`.
    pub fn resolve(self, models: ModelOptions, file: Self) -> Result<RunConfig> {
        let default_state = || Some(dirs::state_dir()?.join("jhalak"));
        let config = RunConfig {
            source: self.source.or(file.source).as_deref().unwrap_or(Path::new("/dev/video0")).into(),
            json: self.json || file.json,
            name: self.name.or(file.name).unwrap_or(DEFAULT_NAME.into()),
            state_folder: (self.state_dir.or(file.state_dir).or_else(default_state))
                .context("this user has no home folder; name one with --state-dir")?,
            realtime: self.realtime || file.realtime,
            looped: self.looped || file.looped,
            mjpeg_rate_hz: self.fps.or(file.fps).unwrap_or(DEFAULT_MJPEG_RATE_HZ),
            serial_port: self.serial.or(file.serial),
            baud: self.baud.or(file.baud).map_or(115_200, u32::from),
            serial_format: self.serial_format.or(file.serial_format).unwrap_or_default(),
            broker: self.mqtt.or(file.mqtt).map(|address| address.parse()).transpose()?,
            models: models.resolve(file.models)?,
        };
        let breaks_a_topic = |c: char| c.is_control() || "/+#".contains(c);
        let name_fits = (1..=MOST_NAME_BYTES).contains(&config.name.len()) && !config.name.contains(breaks_a_topic);
        ensure!(name_fits, "--name takes 1 to {MOST_NAME_BYTES} bytes, without /, +, # or control characters");
        ensure!(FRAME_RATES_HZ.contains(&config.mjpeg_rate_hz), "--fps must be within {FRAME_RATES_HZ:?}");
        ensure!(!config.looped || matches!(config.source, Address::Path(_)), "--loop needs a file");
        Ok(config)
    }
}
