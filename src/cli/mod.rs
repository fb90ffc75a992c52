//! The command line: one file for each command.

mod bench;
mod describe;
mod detect;
mod doctor;
mod manual;
mod models;
mod run;
mod translate;

use std::fmt;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::config::{self, ModelOptions, RunOptions};
use crate::engine;

/// Watches a camera and says what it sees, in English and Hindi, with no network
#[derive(Parser)]
#[command(name = "jhalak", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    models: ModelOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Caption a camera, a stream or a recording as it goes
    Run(Box<RunOptions>),
    /// Caption each photo or clip once
    Describe(describe::Options),
    /// List the objects in each photo, as JSON lines
    Detect(detect::Options),
    /// Translate English into Hindi
    Translate(translate::Options),
    /// List, download or check the model files
    #[command(subcommand)]
    Models(models::Action),
    /// Check the cameras, ports, models and broker that `run` would use with these options
    Doctor(Box<RunOptions>),
    /// Print each stage's time and the memory used
    Bench(bench::Options),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
}

/// Marks an error as the caller's, for exit status 2.
#[derive(Debug)]
struct WrongCall;

impl fmt::Display for WrongCall {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("wrong options")
    }
}

pub fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("jhalak=info"))
        .format(|out, record| writeln!(out, "{}: {}", record.level().as_str().to_lowercase(), record.args()))
        .init();
    parse().and_then(dispatch).unwrap_or_else(|error| {
        report(&error);
        ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
    })
}

fn parse() -> Result<Cli> {
    let with_file = config::with_config_file(Cli::command(), &Cli::command().get_matches())?;
    Ok(with_file.map_or_else(Cli::parse, Cli::parse_from))
}

fn dispatch(Cli { command, mut models }: Cli) -> Result<ExitCode> {
    if let Command::Describe(options) = &command {
        models = models.asking(options.ask.clone());
    }
    let models = models.resolve().context(WrongCall)?;
    engine::use_threads(models.threads)?;
    match command {
        Command::Run(options) => run::main(options.resolve().context(WrongCall)?, &models),
        Command::Describe(options) => describe::main(&options, &models),
        Command::Detect(options) => detect::main(&options, &models),
        Command::Translate(options) => translate::main(&options, &models),
        Command::Models(action) => models::main(&action, &models),
        Command::Doctor(options) => doctor::main(&options.resolve().context(WrongCall)?, &models),
        Command::Bench(options) => bench::main(&options, &models),
        Command::Completions { shell } => manual::completions(shell, Cli::command()),
        Command::Man => manual::man_page(Cli::command()),
    }
}

/// One line, whatever a library's message or a file's name holds, and whatever the log level.
fn report(error: &anyhow::Error) {
    eprintln!("error: {}", format!("{error:#}").replace(char::is_control, " ").trim_end());
}
