//! Flags and the TOML file, into one validated value.

mod file;
mod interests;
mod models;
mod run;

pub use file::with_config_file;
pub use interests::{Framing, Interests, Zone, Zones};
pub use models::{CaptionerName, Device, ModelConfig, ModelOptions, TranslatorChoice};
pub use run::{DEFAULT_NAME, RunConfig, RunOptions};
