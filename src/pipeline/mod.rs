//! From a source to the sinks: threads, the motion gate, and when to speak.

mod bench;
mod clip;
mod describe;
mod detailer;
mod gate;
mod models;
mod narrator;
mod outlets;
mod queue;
mod run;
mod speech;
mod stamper;
mod view;
mod voice;

pub use bench::{Timing, time_stages};
pub use describe::describe;
pub use models::{Models, load_translator};
pub use queue::Overflow;
pub use run::run;
pub use stamper::Stamper;
