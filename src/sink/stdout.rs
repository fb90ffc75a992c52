//! Standard output, for people or as JSON lines.

use std::io::{self, Write};

use anyhow::Context;
use indicatif::ProgressBar;

use super::{Failure, Sink};
use crate::event::{Body, Event, WordRoles};

pub struct Stdout {
    pub json: bool,
    /// Lifted off the terminal while a line is printed.
    pub progress: ProgressBar,
}

impl Stdout {
    pub fn print(&self, event: &Event) -> anyhow::Result<()> {
        let text = if self.json { event.to_json() } else { readable(event) };
        self.progress.suspend(|| writeln!(io::stdout(), "{text}")).context("cannot write to standard output")
    }
}

impl Sink for Stdout {
    fn kind(&self) -> &'static str {
        "stdout"
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        self.print(event).map_err(Failure::Final)
    }
}

fn readable(event: &Event) -> String {
    let mut lines = Vec::new();
    if let Some((english, hindi)) = event.body.sentences() {
        lines.extend([english.to_owned(), hindi.to_owned()]);
    }
    if let (Body::Objects { objects }, _) | (Body::Caption { objects, .. }, Some(_)) = (&event.body, &event.file) {
        let tags: Vec<_> = objects.iter().map(|tag| format!("{} ({})", tag.label, tag.label_hi)).collect();
        lines.push(format!("objects: {}", if tags.is_empty() { "none".into() } else { tags.join(", ") }));
    }
    if let (Body::Caption { confidence, roles, .. }, Some(_)) = (&event.body, &event.file) {
        lines.push(format!("confidence: {confidence:.2}"));
        lines.extend(roles.iter().map(roles_row));
    }
    lines.extend(event.warnings.iter().map(|warning| format!("warning: {warning}")));
    match &event.file {
        Some(file) => format!("{}\n  {}", file.replace(char::is_control, "\u{fffd}"), lines.join("\n  ")),
        None => format!("{:8.1} s  {}", event.end_s, lines.join(&format!("\n{:12}", ""))),
    }
}

fn roles_row(WordRoles { word, blocks }: &WordRoles) -> String {
    let heads = |block: &Vec<usize>| block.iter().map(|role| format!("{role:3}")).collect::<Vec<_>>().concat();
    format!("{word:12}{}", blocks.iter().map(heads).collect::<Vec<_>>().join("  |"))
}
