//! Frames from another program's standard output.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdout, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{FRAME_PATIENCE, Frame, Source, open_pipe, wait_to_read};
use crate::clock::Stop;

const MOST_COMPLAINT_BYTES: u64 = 1024;
/// For a program to exit once its output has closed, or once it is told to.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// How to tell what went wrong with a program.
pub struct Fault {
    /// What its failure most likely means.
    pub meaning: &'static str,
    /// Chooses between an earlier and a later line of its standard error.
    pub telling_line: fn(String, String) -> String,
}

pub struct Child {
    frames: Box<dyn Source>,
    process: Process,
}

impl Child {
    /// A `live` program that falls silent has failed.
    pub fn start(command: &mut Command, fault: Fault, mjpeg_rate_hz: f64, live: Option<&Stop>) -> Result<Self> {
        // A group of its own, so that the whole of a shell pipeline can be ended.
        let command = command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let (stdout, stderr) = (child.stdout.take().expect("piped"), child.stderr.take().expect("piped"));
        let (report, complaint) = flume::bounded(1);
        thread::spawn(move || report.send(lines(stderr).reduce(fault.telling_line)));
        let mut process = Process { child, pipe: Some(stdout.as_fd().try_clone_to_owned()?.into()), complaint, fault };
        let mut output = BufReader::new(Output { stdout, live: live.cloned() });
        if output.fill_buf().map_err(|error| anyhow!("{} ({error})", process.fault.meaning))?.is_empty() {
            process.finish()?;
            bail!("{} (it has no frames)", process.fault.meaning);
        }
        Ok(Self { frames: open_pipe(output, mjpeg_rate_hz)?, process })
    }
}

impl Source for Child {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        let frame = self.frames.next_frame()?;
        if frame.is_none() {
            self.process.finish()?;
        }
        Ok(frame)
    }
}

/// Read to the end, so that the program never blocks on its own log.
fn lines(stderr: impl Read) -> impl Iterator<Item = String> {
    let mut stderr = BufReader::new(stderr);
    let next = move || {
        let mut line = Vec::new();
        let count = stderr.by_ref().take(MOST_COMPLAINT_BYTES).read_until(b'\n', &mut line).ok()?;
        (count > 0).then(|| String::from_utf8_lossy(&line).trim().to_owned())
    };
    std::iter::from_fn(next).filter(|line| !line.is_empty())
}

struct Output {
    stdout: ChildStdout,
    live: Option<Stop>,
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(stop) = &self.live {
            wait_to_read(&self.stdout, FRAME_PATIENCE, stop)?;
        }
        self.stdout.read(buffer)
    }
}

struct Process {
    child: std::process::Child,
    /// Keeps its output open while it shuts down, or SIGPIPE would cut that short.
    pipe: Option<File>,
    complaint: flume::Receiver<Option<String>>,
    fault: Fault,
}

impl Process {
    /// ffmpeg exits with 0 from a file that is cut short, so a complaint is a failure too.
    fn finish(&mut self) -> Result<()> {
        self.allow_to_exit();
        self.signal(Signal::SIGKILL);
        let status = self.child.wait()?;
        let complaint = match self.complaint.recv_timeout(EXIT_PATIENCE).ok().flatten() {
            None if status.success() => return Ok(()),
            None => status.to_string(),
            // An address may hold a password.
            Some(line) => {
                Vec::from_iter(line.split(' ').map(|word| if word.contains("://") { "input:" } else { word })).join(" ")
            }
        };
        bail!("{} ({complaint})", self.fault.meaning)
    }

    fn allow_to_exit(&mut self) {
        let began = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && began.elapsed() < EXIT_PATIENCE {
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// Fails only if the group has already gone.
    fn signal(&self, signal: Signal) {
        killpg(Pid::from_raw(self.child.id().cast_signed()), signal).ok();
    }
}

impl Drop for Process {
    /// Asked first, because Argus stays locked by a client that is killed outright.
    fn drop(&mut self) {
        if let Some(mut pipe) = self.pipe.take() {
            thread::spawn(move || io::copy(&mut pipe, &mut io::sink()));
        }
        self.signal(Signal::SIGINT);
        self.allow_to_exit();
        self.signal(Signal::SIGKILL);
        self.child.wait().ok();
    }
}
