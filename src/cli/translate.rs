use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::config::ModelConfig;
use crate::desk::{Question, Reply};
use crate::pipeline::load_translator;
use crate::text;
use crate::translate::{MOST_TEXT_BYTES, Translator};

/// Room for a text and its tags with every byte escaped as JSON.
const MOST_LINE_BYTES: u64 = 16 * MOST_TEXT_BYTES as u64;

#[derive(clap::Args)]
pub struct Options {
    /// English text; without it, each line of standard input gives one line of Hindi
    text: Option<String>,
    /// Objects in view, which help to fill in a <mask>
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    tags: Vec<String>,
    /// Read {"en", "tags"} lines and write {"en", "hi", "warnings"} lines
    #[arg(long, conflicts_with = "text")]
    jsonl: bool,
}

pub fn main(options: &Options, config: &ModelConfig) -> Result<ExitCode> {
    let translator = load_translator(config)?;
    if let Some(text) = &options.text {
        return answer(text, "", options, &translator).map(|()| ExitCode::SUCCESS);
    }
    let (mut stdin, mut line) = (BufReader::new(text::reader(io::stdin().lock())), Vec::new());
    for number in 1.. {
        line.clear();
        let bytes = stdin.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line)? as u64;
        if bytes == 0 {
            break;
        }
        let attempt = || {
            ensure!(bytes < MOST_LINE_BYTES, "the text is over {MOST_TEXT_BYTES} bytes; split it");
            let text = str::from_utf8(&line).context("it is not UTF-8; save the file as UTF-8")?;
            let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
            answer(text, &format!("line {number}: "), options, &translator)
        };
        attempt().with_context(|| format!("line {number}"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn answer(line: &str, warning_prefix: &str, options: &Options, translator: &Translator) -> Result<()> {
    let request = match options.jsonl && !line.trim().is_empty() {
        true => serde_json::from_str(line).context(r#"it is not like {"en": "a dog", "tags": ["dog"]}"#)?,
        false => Question { en: line.into(), tags: None },
    };
    let tags: Vec<_> = request.tags.as_ref().unwrap_or(&options.tags).iter().map(String::as_str).collect();
    let translation = translator.translate(&request.en, &tags)?;
    let output = if options.jsonl {
        serde_json::to_string(&Reply { en: request.en, hi: translation.hindi, warnings: translation.warnings })?
    } else {
        translation.warnings.iter().for_each(|warning| log::warn!("{warning_prefix}{warning}"));
        translation.hindi
    };
    writeln!(io::stdout(), "{output}").context("cannot write to standard output")
}
