//! Any other video, and RTSP, through an ffmpeg child that writes Y4M.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, bail};
use url::Url;

use super::frame::MOST_PIXELS;
use super::y4m::Y4m;
use super::{Frame, Source};

/// More than any model reads, and small enough to pipe cheaply.
const MOST_SIDE_PX: u32 = 640;
const RTSP_TIMEOUT_US: &str = "10000000";

pub struct Ffmpeg {
    frames: Y4m<BufReader<ChildStdout>>,
    process: Process,
}

impl Ffmpeg {
    pub fn file(path: &Path, frames_per_s: f64) -> Result<Self> {
        // The prefix keeps a name with a colon or a leading dash from meaning anything else to ffmpeg.
        let mut input = OsString::from("file:");
        input.push(path);
        let fault = "it is cut short, damaged or not a video; check that it plays";
        Self::start(&[], input, frames_per_s, fault)
    }

    pub fn rtsp(url: &Url, frames_per_s: f64) -> Result<Self> {
        let fault = "the stream has ended or is not there; check its address and password";
        Self::start(&["-rtsp_transport", "tcp", "-timeout", RTSP_TIMEOUT_US], url.as_str().into(), frames_per_s, fault)
    }

    fn start(options: &[&str], input: OsString, frames_per_s: f64, fault: &'static str) -> Result<Self> {
        let shrink = format!("min(1,{MOST_SIDE_PX}/max(iw,ih))");
        let filters =
            format!("fps={frames_per_s}:eof_action=pass,scale='ceil(iw*{shrink})':'ceil(ih*{shrink})':flags=area");
        let mut child = Command::new("ffmpeg")
            .args(["-nostdin", "-v", "error", "-max_pixels", &MOST_PIXELS.to_string()])
            .args(options)
            .arg("-i")
            .arg(&input)
            .args(["-vf", &filters, "-pix_fmt", "yuv420p", "-f", "yuv4mpegpipe", "-"])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("reading it needs ffmpeg (`sudo apt install ffmpeg`), which did not start")?;
        let (mut stdout, stderr) =
            (BufReader::new(child.stdout.take().expect("piped")), child.stderr.take().expect("piped"));
        let first_complaint = thread::spawn(move || {
            // The address may hold a password. Later lines are drained so that ffmpeg never blocks on them.
            let lines = BufReader::new(stderr).split(b'\n').map_while(Result::ok);
            let first = lines.reduce(|first, _| first)?;
            Some(String::from_utf8_lossy(&first).replace(&*input.to_string_lossy(), "input").trim().to_owned())
        });
        let mut process = Process { child, first_complaint: Some(first_complaint), fault };
        if stdout.fill_buf()?.is_empty() {
            process.finish()?;
            bail!("{fault} (it has no frames)");
        }
        Ok(Self { frames: Y4m::open(stdout)?, process })
    }
}

impl Source for Ffmpeg {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let frame = self.frames.next_frame()?;
        if frame.is_none() {
            self.process.finish()?;
        }
        Ok(frame)
    }
}

struct Process {
    child: Child,
    first_complaint: Option<JoinHandle<Option<String>>>,
    fault: &'static str,
}

impl Process {
    /// ffmpeg exits with 0 from a file that is cut short, so a complaint is a failure too.
    fn finish(&mut self) -> Result<()> {
        let status = self.child.wait()?;
        match self.first_complaint.take().and_then(|thread| thread.join().ok()?) {
            None if status.success() => Ok(()),
            complaint => Err(anyhow!("{} (ffmpeg: {})", self.fault, complaint.unwrap_or(status.to_string()))),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has already gone.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
