//! A recording's captions as WebVTT or SRT.

use std::fmt::Write as _;
use std::fs::Permissions;
use std::io::Write as _;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use tempfile::NamedTempFile;

use super::{Ending, Failure, Sink};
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
}

pub struct Subtitles {
    path: PathBuf,
    format: SubtitleFormat,
    languages: Languages,
    /// Takes the file's place only when it is written.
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
        let lines = match (&event.body, self.languages) {
            (Body::Caption { en, .. }, Languages::En) => vec![en],
            (Body::Caption { hi, .. }, Languages::Hi) => vec![hi],
            (Body::Caption { en, hi, .. }, Languages::Both) => vec![hi, en],
            (Body::Objects { .. }, _) if !event.ends_caption => return Ok(()),
            _ => Vec::new(),
        };
        let lines = lines.into_iter().map(|line| self.format.line(line)).collect();
        let cue = Cue { id: event.id.clone(), start_s: event.start_s, lines };
        // A detailed caption comes late, and replaces the quick one.
        match self.cues.iter_mut().rfind(|earlier| earlier.id == event.id) {
            Some(earlier) => *earlier = cue,
            None => self.cues.push(cue),
        }
        Ok(())
    }

    fn idle(&mut self) -> Result<(), Failure> {
        self.progress.set_position(self.desk.readings().watched_s as u64);
        Ok(())
    }

    fn finish(&mut self, Ending { watched: end, is_whole }: Ending) -> Result<(), Failure> {
        self.progress.finish_and_clear();
        let Some(mut partial) = self.partial.take().filter(|_| !end.is_zero()) else { return Ok(()) };
        if !is_whole && self.path.exists() {
            self.path.set_extension(Path::new("partial").with_extension(self.path.extension().unwrap_or_default()));
            log::warn!("the recording was not read to its end, so its subtitles go in {}", self.path.display());
        }
        let written =
            partial.write_all(self.text(end.as_secs_f64()).as_bytes()).and_then(|()| partial.as_file().sync_all());
        let kept = written.and_then(|()| Ok(partial.persist(&self.path).map(drop)?));
        kept.with_context(|| format!("cannot write {}", self.path.display())).map_err(Failure::Final)
    }
}
