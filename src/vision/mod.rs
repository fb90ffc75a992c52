//! From pictures to objects and an English sentence.

mod captioner;
pub mod classes;
mod detector;
pub mod detr;
mod object;
mod onnx;
pub mod r3;
mod resize;
pub mod slowfast;
pub mod smolvlm;
mod tracker;

pub use captioner::{Caption, Captioner, CaptionerConfig};
pub use detector::Detector;
pub use object::{Object, Objects, Rect};
pub use resize::Resizer;
pub use tracker::{confident, track};
