//! Hindi aloud, through local programs: one turns text into WAV, and another plays it.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{Ending, Failure, Sink};
use crate::clock::Stop;
use crate::desk::{Desk, Notice};
use crate::event::Event;
use crate::text;

const MOST_SOUND_BYTES: u64 = 32 << 20;
const SYNTHESIS_PATIENCE: Duration = Duration::from_secs(30);
const PLAYING_PATIENCE: Duration = Duration::from_secs(120);
/// A caption that has waited this long behind notices is no longer worth saying.
const STALE_TIME: Duration = Duration::from_secs(10);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Speech")]
pub struct SpeechOptions {
    /// Say the Hindi through this machine's loudspeaker
    #[arg(long)]
    pub speak: bool,
    /// A program that reads Hindi on stdin and writes WAV to stdout; no shell is used
    #[arg(long, value_name = "LINE", default_value = "espeak-ng -v hi -s 150 --stdin --stdout", value_parser = program)]
    speech_command: Program,
    /// A program that plays WAV from stdin, for --speak
    #[arg(long, value_name = "LINE", default_value = "aplay -q", value_parser = program)]
    speech_player: Program,
}

impl SpeechOptions {
    pub fn synthesize(&self, hindi: &str, stop: &Stop) -> Result<Vec<u8>> {
        // eSpeak reads what is in double brackets as phonemes.
        let line = text::tidy(hindi).replace(['[', ']'], " ") + "\n";
        let sound = self.speech_command.run(line.as_bytes(), SYNTHESIS_PATIENCE, stop)?;
        ensure!(sound.starts_with(b"RIFF"), "{} did not write WAV; check --speech-command", self.speech_command.0[0]);
        Ok(sound)
    }
}

#[derive(Clone, Debug)]
struct Program(Vec<String>);

fn program(line: &str) -> Result<Program> {
    shlex::split(line).filter(|words| !words.is_empty()).map(Program).context("it is empty, or has an unclosed quote")
}

impl Program {
    fn run(&self, input: &[u8], patience: Duration, stop: &Stop) -> Result<Vec<u8>> {
        let (name, mut command) = (&self.0[0], Command::new(&self.0[0]));
        // Its log may repeat what a visitor typed.
        command.args(&self.0[1..]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let advice = "install it (`sudo apt install espeak-ng alsa-utils`), or name another";
        let mut child = command.spawn().with_context(|| format!("cannot start {name}; {advice}"))?;
        let (mut stdin, stdout) = (child.stdin.take().expect("piped"), child.stdout.take().expect("piped"));
        let (began, mut output) = (Instant::now(), Vec::new());
        thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            scope.spawn(|| stdout.take(MOST_SOUND_BYTES).read_to_end(&mut output));
            while matches!(child.try_wait(), Ok(None)) && began.elapsed() < patience && !stop.is_requested() {
                thread::sleep(Duration::from_millis(10));
            }
            killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL).ok();
        });
        let status = child.wait()?;
        ensure!(status.success() || stop.is_requested(), "{name} failed or hung ({status}); try it by hand");
        Ok(output)
    }
}

/// Says each new notice, and then only the newest caption: speech is slower than events.
pub struct Speaker {
    options: SpeechOptions,
    desk: Arc<Desk>,
    latest: Option<String>,
    unsaid_since: Option<Instant>,
    said_notices: Vec<Notice>,
}

impl Speaker {
    pub fn start(options: &SpeechOptions, desk: &Arc<Desk>) -> Result<Self> {
        options.synthesize("झलक", &desk.stop)?;
        let (latest, unsaid_since, said_notices) = Default::default();
        Ok(Self { options: options.clone(), desk: Arc::clone(desk), latest, unsaid_since, said_notices })
    }

    fn next_sentence(&mut self) -> Option<String> {
        let standing = self.desk.notices.standing();
        if self.desk.repeat_wanted.take() {
            self.said_notices.clear();
            self.unsaid_since = standing.is_empty().then(Instant::now).or(self.unsaid_since);
        }
        self.said_notices.retain(|notice| standing.contains(notice));
        if let Some(notice) = standing.into_iter().find(|notice| !self.said_notices.contains(notice)) {
            self.said_notices.push(notice.clone());
            return Some(notice.hi);
        }
        self.unsaid_since.take().filter(|since| since.elapsed() < STALE_TIME).and(self.latest.clone())
    }
}

impl Sink for Speaker {
    fn kind(&self) -> &'static str {
        "speech"
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        if let Some((_, hindi)) = event.present_sentences() {
            (self.latest, self.unsaid_since) = ((!hindi.is_empty()).then(|| hindi.into()), Some(event.made_at));
        }
        Ok(())
    }

    /// A sentence that fails is not tried again, because it would be stale.
    fn idle(&mut self) -> Result<(), Failure> {
        let Some(sentence) = self.next_sentence() else { return Ok(()) };
        let (options, stop) = (&self.options, &self.desk.stop);
        let sound = options.synthesize(&sentence, stop);
        let played = sound.and_then(|sound| options.speech_player.run(&sound, PLAYING_PATIENCE, stop));
        let problem = played.err().filter(|_| !stop.is_requested()).map(|error| format!("{error:#}"));
        let earlier = std::mem::replace(&mut self.desk.readings().output(self.kind()).problem, problem.clone());
        if let Some(problem) = problem.filter(|problem| earlier.as_ref() != Some(problem)) {
            log::warn!("cannot speak: {problem}");
        }
        Ok(())
    }

    fn finish(&mut self, _: Ending) -> Result<(), Failure> {
        self.idle()
    }
}
