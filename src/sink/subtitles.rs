//! A recording's captions as WebVTT or SRT.

use std::fmt::Write as _;
use std::fs::Permissions;
use std::io::Write as _;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use tempfile::NamedTempFile;

use super::{Failure, Sink};
use crate::desk::Desk;
use crate::event::{Body, Event};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Languages {
    En,
    Hi,
    /// Hindi above English
    Both,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SubtitleFormat {
    Vtt,
    Srt,
}

impl SubtitleFormat {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "vtt" => Ok(Self::Vtt),
            Some(extension) if extension == "srt" => Ok(Self::Srt),
            _ => bail!("--subtitles takes a name that ends in .vtt or .srt"),
        }
    }

    fn time(self, time_s: f64) -> String {
        let (ms, point) = ((time_s * 1e3).round() as u64, if self == Self::Vtt { '.' } else { ',' });
        format!("{:02}:{:02}:{:02}{point}{:03}", ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60, ms % 1000)
    }

    /// SRT has no escapes, so what players would take for markup becomes its look-alike.
    fn line(self, text: &str) -> String {
        let replacements: &[_] = match self {
            Self::Vtt => &[("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")],
            Self::Srt => &[("<", "‹"), (">", "›"), ("{", "("), ("}", ")"), ("\\", "∖")],
        };
        replacements.iter().fold(text::tidy(text), |line, (mark, safe)| line.replace(mark, safe))
    }
}

/// From its start until the next, because a caption stands until there is news.
struct Cue {
    id: String,
    start_s: f64,
    /// Empty where there is nothing to say.
    lines: Vec<String>,
    has_objects: bool,
}

pub struct Subtitles {
    path: PathBuf,
    format: SubtitleFormat,
    languages: Languages,
    /// Takes the file's place only when it is whole.
    partial: Option<NamedTempFile>,
    cues: Vec<Cue>,
    progress: ProgressBar,
    desk: Arc<Desk>,
}

impl Subtitles {
    /// `progress` is moved along in seconds of the recording.
    pub fn create(path: &Path, languages: Languages, progress: ProgressBar, desk: &Arc<Desk>) -> Result<Self> {
        let create = || {
            ensure!(!path.is_dir(), "it is a folder");
            let folder = std::path::absolute(path)?.parent().context("it has no folder")?.to_owned();
            Ok(tempfile::Builder::new()
                .prefix(".jhalak")
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder)?)
        };
        let partial = Some(create().with_context(|| format!("cannot write {}", path.display()))?);
        let (format, desk) = (SubtitleFormat::of(path)?, Arc::clone(desk));
        Ok(Self { path: path.into(), format, languages, partial, cues: Vec::new(), progress, desk })
    }

    fn text(&self, end_s: f64) -> String {
        let mut text = String::from(if self.format == SubtitleFormat::Vtt { "WEBVTT\n\n" } else { "" });
        let ends_s = self.cues.iter().skip(1).map(|cue| cue.start_s).chain([end_s]);
        for (number, (cue, end_s)) in (1..).zip(self.cues.iter().zip(ends_s).filter(|(cue, _)| !cue.lines.is_empty())) {
            let [start, end] = [cue.start_s, end_s].map(|time_s| self.format.time(time_s));
            write!(text, "{number}\n{start} --> {end}\n{}\n\n", cue.lines.join("\n")).ok();
        }
        text
    }
}

impl Sink for Subtitles {
    fn kind(&self) -> &'static str {
        "subtitles"
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        let (lines, has_objects) = match (&event.body, self.languages) {
            (Body::Caption { en, objects, .. }, Languages::En) => (vec![en], !objects.is_empty()),
            (Body::Caption { hi, objects, .. }, Languages::Hi) => (vec![hi], !objects.is_empty()),
            (Body::Caption { en, hi, objects, .. }, Languages::Both) => (vec![hi, en], !objects.is_empty()),
            (Body::Status { .. }, _) => (Vec::new(), false),
            // What the last caption spoke of has gone.
            (Body::Objects { objects }, _)
                if objects.is_empty() && self.cues.last().is_some_and(|cue| cue.has_objects) =>
            {
                (Vec::new(), false)
            }
            (Body::Objects { .. }, _) => return Ok(()),
        };
        let lines = lines.into_iter().map(|line| self.format.line(line)).collect();
        let cue = Cue { id: event.id.clone(), start_s: event.start_s, lines, has_objects };
        // A detailed caption comes late, and replaces the quick one.
        match self.cues.iter_mut().rfind(|earlier| earlier.id == event.id) {
            Some(earlier) if cue.lines.is_empty() && !earlier.lines.is_empty() => {}
            Some(earlier) => *earlier = cue,
            None => self.cues.push(cue),
        }
        Ok(())
    }

    fn idle(&mut self) -> Result<(), Failure> {
        self.progress.set_position(self.desk.readings().watched_s as u64);
        Ok(())
    }

    fn finish(&mut self, end: Duration) -> Result<(), Failure> {
        self.progress.finish_and_clear();
        // If nothing could be read, an earlier file is left as it is.
        let Some(mut partial) = self.partial.take().filter(|_| !end.is_zero()) else { return Ok(()) };
        let written =
            partial.write_all(self.text(end.as_secs_f64()).as_bytes()).and_then(|()| partial.as_file().sync_all());
        let kept = written.and_then(|()| Ok(partial.persist(&self.path).map(drop)?));
        kept.with_context(|| format!("cannot write {}", self.path.display())).map_err(Failure::Final)
    }
}
