//! All integration tests are one program, because each program costs a link of all of tract.

mod api;
mod bad_input;
mod broker;
mod browser;
mod cable;
mod camera_faults;
mod checkpoints;
mod config;
mod describe;
mod detailed;
mod download;
mod frames;
mod glossary;
#[cfg(feature = "cuda-12")]
mod gpu;
mod http;
mod interests;
mod kiosk;
mod mqtt;
mod onnx;
mod outbox;
mod paper;
mod parity;
mod run;
mod running;
mod serial;
mod service;
mod subtitles;
mod support;
mod translate;
