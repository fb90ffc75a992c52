//! From a source to the sinks: threads, the motion gate, and when to speak.

mod attention;
pub mod bench;
mod capture;
mod clerk;
mod clip;
mod courier;
mod describe;
mod detailer;
mod detect;
mod doctor;
mod gate;
mod models;
mod narrator;
mod outlets;
mod queue;
mod run;
mod sample;
mod speech;
mod stamper;
mod supervisor;
mod view;
mod voice;

pub use capture::Feed;
pub use describe::describe;
pub use detect::detect;
pub use doctor::{Finding, examine};
pub use models::{Models, load_detector, load_translator, verify_model};
pub use outlets::Outputs;
pub use queue::Overflow;
pub use run::{Run, run, serve};
pub use stamper::Stamper;
