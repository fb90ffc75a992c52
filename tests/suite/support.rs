//! Runs the binary, and makes its input.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;

use clap::{Args, FromArgMatches};
use jhalak::config::{RunConfig, RunOptions};
use serde_json::Value;
use tempfile::TempDir;

use crate::running::Running;

/// Holds the real detector, pulled once and kept with the build.
pub static MODELS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("models");
    jhalak::store::Store::new(Some(&folder)).pull(jhalak::store::Role::Detector).unwrap();
    folder
});

pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn sample(name: &str) -> String {
    repository(&format!("samples/{name}.jpg"))
}

/// An empty folder that is the binary's home and working directory.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The binary as on a first run, with no models pulled.
    pub fn bare(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_jhalak"));
        command.args(args).current_dir(self.0.path()).env("HOME", self.0.path()).env_remove("RUST_LOG");
        command.env_remove("XDG_DATA_HOME").env_remove("XDG_STATE_HOME");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, args: &[&str]) -> Child {
        self.bare(args).arg("--models").arg(&*MODELS).spawn().unwrap()
    }

    pub fn run(&self, args: &[&str]) -> Running {
        self.start(&[&["run", "--json"], args].concat()).into()
    }

    /// A sample photo as a live camera.
    pub fn watch(&self, photo: &str, flags: &[&str]) -> Running {
        self.run(&[&[&*sample(photo), "--loop", "--realtime"], flags].concat())
    }

    /// Events without end, as fast as they can be made: a thin strip of picture that keeps going dark.
    pub fn blink(&self, flags: &[&str]) -> Running {
        if !self.path("blink.y4m").exists() {
            let stripes: Vec<u8> = (0..384 * 8).map(|index| if index / 24 % 2 == 0 { 40 } else { 200 }).collect();
            let frames = [&stripes[..], &[0; 384 * 8]].map(|frame| [b"FRAME\n", frame].concat());
            self.write("blink.y4m", [b"YUV4MPEG2 W384 H8 F1:2 Cmono\n".to_vec(), frames.concat()].concat());
        }
        self.run(&[&["blink.y4m", "--loop"], flags].concat())
    }

    pub fn jhalak(&self, args: &[&str]) -> Output {
        self.pipe(args, b"")
    }

    pub fn pipe(&self, args: &[&str], input: &[u8]) -> Output {
        let mut child = self.start(args);
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // Refused input is not read to its end.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        })
    }

    pub fn ffmpeg(&self, args: &[&str]) {
        let mut command = Command::new("ffmpeg");
        let status = command.args(["-nostdin", "-y", "-v", "error"]).args(args).current_dir(self.0.path()).status();
        assert!(status.expect("ffmpeg is installed by scripts/test").success());
    }

    /// A video of still shots, each `(sample photo or colour, seconds)`.
    pub fn film(&self, name: &str, frames_per_s: u32, shots: &[(&str, u32)]) {
        let mut graph = String::new();
        for (index, (shot, seconds)) in shots.iter().enumerate() {
            let source = match std::fs::copy(sample(shot), self.path(shot)) {
                Ok(_) => format!("movie={shot},loop=-1:1"),
                Err(_) => format!("color={shot}"),
            };
            graph += &format!("{source},scale=480:360,setsar=1,fps={frames_per_s},trim=duration={seconds}[s{index}];");
        }
        graph.extend((0..shots.len()).map(|index| format!("[s{index}]")));
        graph += &format!("concat={}", shots.len());
        let pixels = if name.ends_with(".mjpeg") { "yuvj420p" } else { "yuv420p" };
        self.ffmpeg(&[
            "-filter_complex",
            &graph,
            "-r",
            &frames_per_s.to_string(),
            "-pix_fmt",
            pixels,
            "-q:v",
            "2",
            name,
        ]);
    }
}

pub fn run_config(flags: &[&str]) -> RunConfig {
    let command = RunOptions::augment_args(clap::Command::new("run").no_binary_name(true));
    RunOptions::from_arg_matches(&command.get_matches_from(flags)).unwrap().resolve().unwrap()
}

pub fn stdout(output: &Output) -> &str {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    str::from_utf8(&output.stdout).unwrap()
}

pub fn json_lines(text: impl AsRef<[u8]>) -> Vec<Value> {
    str::from_utf8(text.as_ref()).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn events(output: &Output) -> Vec<Value> {
    json_lines(stdout(output))
}

/// Each caption's English, and each status's state.
pub fn said(events: &[Value]) -> Vec<&str> {
    events.iter().filter_map(|event| event["en"].as_str().or(event["state"].as_str())).collect()
}

#[track_caller]
pub fn assert_each_contains(found: &[&str], expected: &[&str]) {
    let matches = found.len() == expected.len() && found.iter().zip(expected).all(|(text, part)| text.contains(part));
    assert!(matches, "{found:?} should contain {expected:?}");
}

/// Exit status 1, and one line on stderr that holds each of `parts`.
#[track_caller]
pub fn assert_refused(output: &Output, parts: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    assert!(parts.iter().all(|part| message.contains(part)), "{message} should contain {parts:?}");
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
