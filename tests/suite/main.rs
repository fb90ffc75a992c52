//! All integration tests are one program, because each program costs a link of all of tract.

mod bad_input;
mod broker;
mod cable;
mod camera_faults;
mod checkpoints;
mod config;
mod describe;
mod detailed;
mod download;
mod frames;
mod glossary;
mod interests;
mod made_up;
mod mqtt;
mod onnx;
mod outbox;
mod paper;
mod parity;
mod run;
mod running;
mod serial;
mod service;
mod support;
mod translate;
