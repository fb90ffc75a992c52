use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::config::{ModelConfig, RunConfig};
use crate::pipeline::{Finding, examine};

pub fn main(config: &RunConfig, models: &ModelConfig) -> Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    for Finding { subject, outcome } in examine(config, models) {
        let (verdict, text) = outcome.map_or_else(|error| ("PROBLEM", format!("{error:#}")), |text| ("ok", text));
        if verdict != "ok" {
            status = ExitCode::FAILURE;
        }
        writeln!(io::stdout(), "{verdict:8}{subject:8}{}", text.replace(char::is_control, " "))?;
    }
    Ok(status)
}
