//! A program that goes on while the test reads its output.

use std::io::{BufRead, BufReader, Read};
use std::process::Child;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub struct Lines {
    receiver: flume::Receiver<String>,
    pub seen: Vec<String>,
}

impl Lines {
    pub fn of(pipe: impl Read + Send + 'static) -> Self {
        let (sender, receiver) = flume::unbounded();
        std::thread::spawn(move || {
            BufReader::new(pipe).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { receiver, seen: Vec::new() }
    }

    /// The next line that holds `part`.
    #[track_caller]
    pub fn until(&mut self, part: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        while let Ok(line) = self.receiver.recv_deadline(deadline) {
            self.seen.push(line.clone());
            if line.contains(part) {
                return line;
            }
        }
        panic!("no line holds {part:?}; the last were {:#?}", &self.seen[self.seen.len().saturating_sub(20)..]);
    }

    #[track_caller]
    pub fn json(&mut self, part: &str) -> Value {
        let line = self.until(part);
        serde_json::from_str(&line[line.find('{').expect(&line)..]).unwrap()
    }

    /// Every line, once the program has ended.
    pub fn all(&mut self) -> Vec<String> {
        self.seen.extend(self.receiver.iter());
        self.seen.clone()
    }
}

pub struct Running {
    pub child: Child,
    pub out: Lines,
    pub log: Lines,
}

impl From<Child> for Running {
    fn from(mut child: Child) -> Self {
        Self { out: Lines::of(child.stdout.take().unwrap()), log: Lines::of(child.stderr.take().unwrap()), child }
    }
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// The exit status.
    pub fn end(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        eventually(|| self.child.try_wait().unwrap()).code()
    }

    pub fn events(&mut self) -> Vec<Value> {
        crate::support::json_lines(self.out.all().join("\n"))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}
