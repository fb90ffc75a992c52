use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

pub fn completions(shell: Shell, mut program: Command) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "jhalak", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// One page, with a section for each command's own options.
pub fn man_page(program: Command) -> Result<ExitCode> {
    let (mut page, whole) = (Vec::new(), Man::new(program.clone()));
    for section in
        [Man::render_title, Man::render_name_section, Man::render_synopsis_section, Man::render_options_section]
    {
        section(&whole, &mut page)?;
    }
    for command in program.get_subcommands() {
        writeln!(
            page,
            ".SH \"JHALAK {}\"\n{}",
            command.get_name().to_uppercase(),
            command.get_about().unwrap_or_default()
        )?;
        // It has the options of `run`.
        if command.get_name() != "doctor" {
            let mut options = Vec::new();
            Man::new(command.clone()).render_options_section(&mut options)?;
            if command.has_subcommands() {
                Man::new(command.clone()).render_subcommands_section(&mut options)?;
            }
            page.extend(String::from_utf8(options)?.replace(".SH ", ".SS ").bytes());
        }
    }
    writeln!(page, ".SH \"SEE ALSO\"\n/usr/share/doc/jhalak/README.md")?;
    io::stdout().write_all(&page)?;
    Ok(ExitCode::SUCCESS)
}
