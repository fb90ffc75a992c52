//! Any other video, and RTSP, through an ffmpeg child that writes Y4M.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use url::Url;

use super::child::{Child, Fault};
use super::frame::MOST_PIXELS;
use crate::clock::Stop;

/// More than any model reads, and small enough to pipe cheaply.
const MOST_SIDE_PX: u32 = 640;
/// ffmpeg drops frames down to this before scaling them. It is the paper's rate, and a multiple of ours.
const DECODED_RATE_HZ: f64 = 32.0;

pub fn file(path: &Path) -> Result<Child> {
    start(&[], file_input(path), "it is cut short, damaged or not a video; check that it plays", None)
}

pub fn rtsp(url: &Url, stop: &Stop) -> Result<Child> {
    let meaning = "the stream has ended or is not there; check its address and password";
    start(&["-rtsp_transport", "tcp"], url.as_str().into(), meaning, Some(stop))
}

pub fn length(path: &Path) -> Option<Duration> {
    let mut probe = Command::new("ffprobe");
    probe.args(["-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0"]).arg(file_input(path));
    Duration::try_from_secs_f64(str::from_utf8(&probe.output().ok()?.stdout).ok()?.trim().parse().ok()?).ok()
}

/// The prefix keeps a name with a colon or a leading dash from meaning anything else to ffmpeg.
fn file_input(path: &Path) -> OsString {
    let mut input = OsString::from("file:");
    input.push(path);
    input
}

fn start(options: &[&str], input: OsString, meaning: &'static str, live: Option<&Stop>) -> Result<Child> {
    let shrink = format!("min(1,{MOST_SIDE_PX}/max(iw,ih))");
    let filters =
        format!("fps={DECODED_RATE_HZ}:eof_action=pass,scale='ceil(iw*{shrink})':'ceil(ih*{shrink})':flags=area");
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-v", "error", "-max_pixels", &MOST_PIXELS.to_string()]).args(options);
    command.arg("-i").arg(&input).args(["-vf", &filters, "-pix_fmt", "yuv420p", "-f", "yuv4mpegpipe", "-"]);
    let fault = Fault { meaning, telling_line: |first, _| first };
    Child::start(&mut command, fault, DECODED_RATE_HZ, live).map_err(|error| match error.is::<io::Error>() {
        true => error.context("reading it needs ffmpeg (`sudo apt install ffmpeg`), which did not start"),
        false => error,
    })
}
