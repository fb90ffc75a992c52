//! The config file. Its keys are turned into flags, so that the two cannot drift apart.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::text;

const MOST_CONFIG_MB: u64 = 1;
/// Holds the flags that every command has.
const MODELS_TABLE: &str = "models";

/// The call as `matches` has it, with the `--config` file's options added where no flag is given. `None` without a file.
pub fn with_config_file(program: Command, matches: &ArgMatches) -> Result<Option<Vec<OsString>>> {
    let Some((name, given)) = matches.subcommand() else { return Ok(None) };
    let Ok(Some(path)) = given.try_get_one::<PathBuf>("config") else { return Ok(None) };
    let options = Options::of(program, name);
    let from_file = text::read_file(path, MOST_CONFIG_MB).and_then(|text| options.read(&text));
    let mut words = from_file.with_context(|| format!("cannot use the config file {}", path.display()))?;
    let is_given = |id: &str| given.value_source(id) == Some(ValueSource::CommandLine);
    // These name a source in different ways, so a flag for any of them replaces the file's.
    let sources = ["source", "command", "no_camera"];
    if sources.into_iter().any(is_given) {
        words.retain(|id, _| !sources.contains(id));
    }
    for option in options.all().filter(|option| is_given(option.get_id().as_str())) {
        let values = given.get_raw(option.get_id().as_str()).into_iter().flatten();
        words.insert(option.get_id().as_str(), values.flat_map(|value| spell(option, value)).collect());
    }
    // It follows `--`.
    let source = words.remove("source").unwrap_or_default();
    Ok(Some(options.call(words.into_values().flatten().chain(source))))
}

/// The options of one command.
struct Options<'a> {
    program: Command,
    name: &'a str,
}

impl<'a> Options<'a> {
    fn of(mut program: Command, name: &'a str) -> Self {
        program.build();
        Self { program, name }
    }

    fn all(&self) -> impl Iterator<Item = &Arg> {
        let options = self.program.find_subcommand(self.name).into_iter().flat_map(Command::get_arguments);
        options.filter(|option| !["help", "config"].contains(&option.get_id().as_str()))
    }

    fn call(&self, words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
        [self.program.get_name(), self.name].map(OsString::from).into_iter().chain(words).collect()
    }

    /// Each option's words, by its id.
    fn read(&self, text: &str) -> Result<BTreeMap<&str, Vec<OsString>>> {
        let line = |at: usize| format!("line {}", 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count());
        let table = DeTable::parse(text)
            .map_err(|error| anyhow!("{}: {}", line(error.span().map_or(0, |span| span.start)), error.message()))?;
        let mut words = BTreeMap::new();
        let mut add = |key: &Spanned<DeString>, value: &Spanned<DeValue>, in_table| -> Result<()> {
            let entry = self.entry(key.get_ref(), value.get_ref(), in_table);
            words.extend([entry.with_context(|| line(key.span().start))?]);
            Ok(())
        };
        for (key, value) in table.get_ref() {
            match value.get_ref() {
                DeValue::Table(table) if key.get_ref() == MODELS_TABLE => {
                    table.iter().try_for_each(|(key, value)| add(key, value, true))?;
                }
                _ => add(key, value, false)?,
            }
        }
        Ok(words)
    }

    fn entry(&self, key: &str, value: &DeValue, in_table: bool) -> Result<(&str, Vec<OsString>)> {
        let names = |option: &&Arg| match option.get_long() {
            Some(MODELS_TABLE) | None => option.get_id() == key,
            Some(long) => long == key,
        };
        let option = self.all().find(names);
        let option = option.with_context(|| format!("unknown key {key:?}; `jhalak run --help` lists the options"))?;
        let place = if option.is_global_set() { "under" } else { "above" };
        ensure!(option.is_global_set() == in_table, "{key} belongs {place} [{MODELS_TABLE}]");
        let values = match (option.get_action(), value) {
            (ArgAction::SetTrue, DeValue::Boolean(on)) => vec![String::new(); usize::from(*on)],
            (ArgAction::SetTrue, _) => bail!("{key} takes true or false"),
            (ArgAction::Append, DeValue::Array(values)) => {
                values.iter().map(|value| plain(value.get_ref())).collect::<Result<_>>()?
            }
            (ArgAction::Set, DeValue::Array(_)) => bail!("{key} takes one value"),
            _ => vec![plain(value)?],
        };
        let words: Vec<_> = values.iter().flat_map(|value| spell(option, value.as_ref())).collect();
        if let Err(error) = self.program.clone().try_get_matches_from(self.call(words.clone())) {
            let reason = error.to_string();
            bail!("{}", reason.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default());
        }
        Ok((option.get_id().as_str(), words))
    }
}

fn plain(value: &DeValue) -> Result<String> {
    Ok(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Float(number) => number.to_string(),
        DeValue::Array(parts) => parts.iter().map(|part| plain(part.get_ref())).collect::<Result<Vec<_>>>()?.join(","),
        _ => bail!("it takes text or a number"),
    })
}

fn spell(option: &Arg, value: &OsStr) -> Vec<OsString> {
    match (option.get_long(), option.get_action().takes_values()) {
        (None, _) => vec!["--".into(), value.into()],
        (Some(long), false) => vec![format!("--{long}").into()],
        (Some(long), true) => vec![[format!("--{long}=").as_ref(), value].into_iter().collect()],
    }
}
