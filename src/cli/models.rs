use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;

use crate::config::ModelConfig;
use crate::pipeline::verify_model;
use crate::store::{Location, Role, Store};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show each model, where it is, and its terms
    List,
    /// Download and convert hub models, unless sound copies are there
    Pull {
        #[arg(default_value = "detector", value_name = "MODEL")]
        roles: Vec<Role>,
    },
    /// Check that the default models, and any other that is there, are whole and load; downloads nothing
    Verify,
}

pub fn main(action: &Action, config: &ModelConfig) -> Result<ExitCode> {
    let store = Store::new(config.folder.as_deref());
    if let Action::Pull { roles } = action {
        roles.iter().try_for_each(|&role| store.pull(role))?;
    }
    for &role in Role::value_variants() {
        let location = store.locate(role)?;
        let state = match (action, &location) {
            (_, Location::Missing(_)) if role.is_optional() => "unpulled",
            (Action::Verify, _) => verify_model(&store, role, config).map(|()| "ok")?,
            (_, Location::Missing(_)) => "missing",
            _ => "present",
        };
        writeln!(io::stdout(), "{:13} {state:8} {location}\n{:13} {}", role.name(), "", role.description())?;
    }
    Ok(ExitCode::SUCCESS)
}
