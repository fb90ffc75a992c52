//! Where frames come from.

mod camera;
mod child;
mod command;
mod ffmpeg;
mod frame;
mod mjpeg;
mod photo;
mod planes;
mod playback;
mod y4m;

pub use camera::{CameraFacts, camera_format_names, examine_camera};
pub use frame::{Encoding, FRAME_RATES_HZ, Frame, Layout, PixelFormat, Source};
pub use mjpeg::Mjpeg;
pub use playback::{Looped, Paced};
pub use y4m::Y4m;

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::ImageFormat;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use url::Url;

use self::camera::Camera;
use self::command::CommandCamera;
use self::photo::Photo;
use crate::clock::{STOP_CHECK_INTERVAL, Stop};

pub const DEFAULT_MJPEG_RATE_HZ: f64 = 30.0;
/// A live source that is silent for this long has stalled.
const FRAME_PATIENCE: Duration = Duration::from_secs(10);
const SNIFFED_BYTES: u64 = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Stdin,
    Rtsp(Url),
    Camera(PathBuf),
    /// A line for the shell, which writes Y4M or MJPEG.
    Command(String),
    /// A file or a named pipe.
    Path(PathBuf),
}

impl From<&Path> for Address {
    fn from(path: &Path) -> Self {
        match path.to_str().map(|text| (text, Url::parse(text))) {
            Some(("-", _)) => Self::Stdin,
            Some((_, Ok(url))) if matches!(url.scheme(), "rtsp" | "rtsps") => Self::Rtsp(url),
            _ if names_a_camera(path) => Self::Camera(path.to_owned()),
            _ => Self::Path(path.to_owned()),
        }
    }
}

/// One that is not plugged in has no device file.
fn names_a_camera(path: &Path) -> bool {
    fs::metadata(path).map_or(path.starts_with("/dev"), |file| file.file_type().is_char_device())
}

/// What opening an address may need.
#[derive(Clone)]
pub struct Opening {
    /// MJPEG does not say how fast it is.
    pub mjpeg_rate_hz: f64,
    /// A camera's format, if not its best.
    pub camera_format: Option<String>,
    /// Ends a wait for a live source.
    pub stop: Stop,
}

impl Default for Opening {
    fn default() -> Self {
        Self { mjpeg_rate_hz: DEFAULT_MJPEG_RATE_HZ, camera_format: None, stop: Stop::default() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdin => formatter.write_str("standard input"),
            // Without the user name, password and query.
            Self::Rtsp(url) => {
                write!(formatter, "{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
            }
            // Its arguments may hold a password.
            Self::Command(script) => write!(formatter, "`{}`", script.split_whitespace().next().unwrap_or_default()),
            Self::Camera(path) | Self::Path(path) => write!(formatter, "{}", path.display()),
        }
    }
}

impl Address {
    /// Whether frames arrive whether or not anyone is ready for them.
    pub fn is_live(&self) -> bool {
        !matches!(self, Self::Stdin | Self::Path(_))
    }

    /// A recording's length, if it tells.
    pub fn length(&self) -> Option<Duration> {
        let Self::Path(path) = self else { return None };
        path.is_file().then(|| ffmpeg::length(path))?
    }

    pub fn open(&self, Opening { mjpeg_rate_hz, camera_format, stop }: &Opening) -> Result<Box<dyn Source>> {
        match self {
            Self::Stdin => open_pipe(io::stdin(), *mjpeg_rate_hz),
            Self::Rtsp(url) => Ok(Box::new(ffmpeg::rtsp(url, stop)?)),
            Self::Camera(path) => Ok(Box::new(Camera::open(path, camera_format.as_deref(), stop)?)),
            Self::Command(script) => Ok(Box::new(CommandCamera::start(script, stop)?)),
            Self::Path(path) => open_file(path, *mjpeg_rate_hz),
        }
    }
}

/// Returns once a read would not block, which includes a read that would fail.
fn wait_to_read(file: &impl AsRawFd, patience: Duration, stop: &Stop) -> io::Result<()> {
    let began = Instant::now();
    while began.elapsed() < patience && !stop.is_requested() {
        match poll(&mut [PollFd::new(file.as_raw_fd(), PollFlags::POLLIN)], STOP_CHECK_INTERVAL.as_millis() as i32) {
            Ok(0) | Err(Errno::EINTR) => {}
            outcome => return Ok(outcome.map(drop)?),
        }
    }
    Err(io::Error::new(ErrorKind::TimedOut, format!("no frame came for {patience:?}")))
}

fn open_file(path: &Path, mjpeg_rate_hz: f64) -> Result<Box<dyn Source>> {
    let file = File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("there is no such file; check the path"),
        _ => anyhow!("{error}; check its permissions"),
    })?;
    let facts = file.metadata()?;
    ensure!(!facts.is_dir(), "it is a folder; name the files in it");
    if !facts.is_file() {
        return open_pipe(file, mjpeg_rate_hz);
    }
    let (start, reader) = sniff(file)?;
    let is_mjpeg = path.extension().is_some_and(|e| e.eq_ignore_ascii_case("mjpeg") || e.eq_ignore_ascii_case("mjpg"));
    Ok(match image::guess_format(&start) {
        _ if start.starts_with(y4m::MAGIC) => Box::new(Y4m::open(reader)?),
        _ if is_mjpeg => Box::new(Mjpeg::new(reader, mjpeg_rate_hz)),
        Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::WebP)) => {
            Box::new(Photo::read(reader, facts.len(), format)?)
        }
        // ffmpeg would draw text as a video, or follow it as a playlist.
        _ if start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) => {
            bail!("it is text; give a photo (JPEG, PNG, WebP) or a video")
        }
        _ => Box::new(ffmpeg::file(path)?),
    })
}

pub fn open_photo(file: Vec<u8>) -> Result<Box<dyn Source>> {
    match image::guess_format(&file) {
        Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::WebP)) => {
            Ok(Box::new(Photo::read(&file[..], file.len() as u64, format)?))
        }
        _ => bail!("it is not a JPEG, PNG or WebP file"),
    }
}

fn open_pipe(pipe: impl Read + Send + 'static, mjpeg_rate_hz: f64) -> Result<Box<dyn Source>> {
    Ok(match sniff(pipe)? {
        (start, reader) if start.starts_with(y4m::MAGIC) => Box::new(Y4m::open(reader)?),
        // A stream from an HTTP camera begins with a multipart boundary.
        (start, reader) if start.starts_with(&[0xff, 0xd8]) || start.trim_ascii_start().starts_with(b"--") => {
            Box::new(Mjpeg::new(reader, mjpeg_rate_hz))
        }
        _ => bail!("it is neither Y4M nor MJPEG; convert it with `ffmpeg -i INPUT -pix_fmt yuv420p -f yuv4mpegpipe -`"),
    })
}

/// The first bytes, and a reader that still includes them.
fn sniff(mut reader: impl Read + Send) -> Result<(Vec<u8>, impl BufRead + Send)> {
    let mut start = Vec::new();
    reader.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start).context("it cannot be read")?;
    ensure!(!start.is_empty(), "it is empty; check what wrote it");
    Ok((start.clone(), BufReader::new(Cursor::new(start).chain(reader))))
}
