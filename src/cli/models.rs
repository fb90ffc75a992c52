use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::config::ModelConfig;
use crate::store::{Location, Role, Store};
use crate::translate::Translator;
use crate::vision::{Captioner, Detector};

#[derive(clap::Subcommand, Clone, Copy)]
pub enum Action {
    /// Show each model, where it is, and its terms
    List,
    /// Download and convert the detector, unless a sound copy is there
    Pull,
    /// Check that every model is whole and loads; downloads nothing
    Verify,
}

pub fn main(action: Action, config: &ModelConfig) -> Result<ExitCode> {
    let store = Store::new(config.folder.as_deref());
    if let Action::Pull = action {
        store.pull()?;
    }
    for role in Role::ALL {
        let location = store.locate(role)?;
        let state = match (action, &location) {
            (Action::Verify, _) => verify(&store, role, config).map(|()| "ok")?,
            (_, Location::Missing(_)) => "missing",
            _ => "present",
        };
        writeln!(io::stdout(), "{:11} {state:8} {location}\n{:11} {}", role.name(), "", role.description())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn verify(store: &Store, role: Role, config: &ModelConfig) -> Result<()> {
    store.load_local(role, |file| match role {
        Role::Detector => Detector::load(file, config.precision).map(drop),
        Role::Captioner => Captioner::load(file, config.precision).map(drop),
        Role::Translator => Translator::load(file, config.precision).map(drop),
    })
}
