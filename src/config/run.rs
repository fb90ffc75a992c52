//! What `run` watches, and where it speaks.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;

use super::interests::{InterestOptions, Interests};
use crate::sink::{Languages, MqttOptions, SerialOptions, SpeechOptions, SubtitleFormat, WebOptions};
use crate::source::{Address, DEFAULT_MJPEG_RATE_HZ, FRAME_RATES_HZ, camera_format_names};

pub const DEFAULT_NAME: &str = "camera";
const MOST_NAME_BYTES: usize = 128;

/// The flags of `run`, which are also the top-level keys of a config file.
#[derive(Args, Debug)]
pub struct RunOptions {
    /// A camera, a photo or video file, an rtsp:// URL, or - for Y4M or MJPEG on stdin [default: /dev/video0]
    source: Option<PathBuf>,
    /// Take frames from this shell command, which writes Y4M or MJPEG, and restart it when it fails
    #[arg(long, value_name = "LINE")]
    command: Option<String>,
    /// Watch nothing, and only translate: on --http, --mqtt or --serial
    #[arg(long)]
    no_camera: bool,
    /// A TOML file of these options; flags win over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print events as JSON lines
    #[arg(long)]
    json: bool,
    /// This device's name in events and in MQTT topics
    #[arg(long, default_value = DEFAULT_NAME)]
    name: String,
    /// Where event numbers and the MQTT outbox are kept [default: ~/.local/state/jhalak]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Wait for a camera or serial port that is not there at the start, as for one that is lost later
    #[arg(long)]
    wait: bool,
    /// Treat a file or pipe as a live camera: keep to its pace, and drop clips rather than fall behind
    #[arg(long)]
    realtime: bool,
    /// Start a file again when it ends
    #[arg(long = "loop")]
    looped: bool,
    /// Frames a second of an MJPEG file or pipe
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MJPEG_RATE_HZ)]
    fps: f64,
    /// The pixel format to ask a camera for [default: the first of these that it offers]
    #[arg(long, value_name = "FOURCC", value_parser = PossibleValuesParser::new(camera_format_names()))]
    camera_format: Option<String>,
    /// Also write a recording's captions to this file, as WebVTT or SRT
    #[arg(long, value_name = "FILE.vtt|.srt")]
    subtitles: Option<PathBuf>,
    /// The language of the subtitles
    #[arg(long, value_name = "LANGUAGE", default_value = "both")]
    subtitle_language: Languages,
    #[command(flatten)]
    interests: InterestOptions,
    #[command(flatten)]
    serial: SerialOptions,
    #[command(flatten)]
    mqtt: MqttOptions,
    #[command(flatten)]
    web: WebOptions,
    #[command(flatten)]
    speech: SpeechOptions,
}

pub struct RunConfig {
    /// `None` with `--no-camera`.
    pub source: Option<Address>,
    pub json: bool,
    pub name: String,
    pub state_folder: PathBuf,
    pub waits_for_devices: bool,
    pub realtime: bool,
    pub looped: bool,
    pub mjpeg_rate_hz: f64,
    pub camera_format: Option<String>,
    pub interests: Interests,
    pub serial: SerialOptions,
    pub mqtt: MqttOptions,
    pub web: WebOptions,
    pub speech: SpeechOptions,
    pub subtitles: Option<PathBuf>,
    pub subtitle_languages: Languages,
}

impl RunOptions {
    pub fn resolve(self) -> Result<RunConfig> {
        let sources = [self.source.is_some(), self.command.is_some(), self.no_camera];
        ensure!(
            sources.iter().filter(|&&given| given).count() <= 1,
            "give only one of a source, --command and --no-camera"
        );
        let path = self.source.as_deref().unwrap_or(Path::new("/dev/video0"));
        let default_state = || Some(dirs::state_dir()?.join("jhalak"));
        let config = RunConfig {
            source: (!self.no_camera).then(|| self.command.map_or_else(|| path.into(), Address::Command)),
            json: self.json,
            name: self.name,
            state_folder: (self.state_dir.or_else(default_state))
                .context("this user has no home folder; name one with --state-dir")?,
            waits_for_devices: self.wait,
            realtime: self.realtime,
            looped: self.looped,
            mjpeg_rate_hz: self.fps,
            camera_format: self.camera_format,
            interests: self.interests.into(),
            serial: self.serial,
            mqtt: self.mqtt,
            web: self.web,
            speech: self.speech,
            subtitles: self.subtitles,
            subtitle_languages: self.subtitle_language,
        };
        let breaks_a_topic = |c: char| c.is_control() || "/+#".contains(c);
        let name_fits = (1..=MOST_NAME_BYTES).contains(&config.name.len()) && !config.name.contains(breaks_a_topic);
        ensure!(name_fits, "--name takes 1 to {MOST_NAME_BYTES} bytes, without /, +, # or control characters");
        ensure!(FRAME_RATES_HZ.contains(&config.mjpeg_rate_hz), "--fps must be within {FRAME_RATES_HZ:?}");
        ensure!(!config.looped || matches!(config.source, Some(Address::Path(_))), "--loop needs a file");
        let is_recording = !config.looped && config.source.as_ref().is_some_and(|source| !source.is_live());
        ensure!(is_recording || config.subtitles.is_none(), "--subtitles needs a file or a pipe that ends");
        config.subtitles.as_deref().map(SubtitleFormat::of).transpose()?;
        let can_be_asked = config.web.http.is_some() || config.mqtt.is_on() || config.serial.port.is_some();
        ensure!(config.source.is_some() || can_be_asked, "--no-camera needs --http, --mqtt or --serial");
        config.web.token()?;
        config.serial.check()?;
        config.mqtt.check()?;
        Ok(config)
    }
}
