//! Watches a camera and says what it sees, in English and Hindi, with no network.
//!
//! Imports point one way: `cli` → `pipeline` → (`source`, `vision`, `translate`, `sink`) → (`engine`, `store`, `event`, `desk`).

pub mod cli;
pub mod clock;
pub mod config;
pub mod desk;
pub mod engine;
pub mod event;
pub mod pipeline;
pub mod sink;
pub mod source;
pub mod store;
mod sync;
mod text;
mod tls;
pub mod translate;
pub mod vision;
