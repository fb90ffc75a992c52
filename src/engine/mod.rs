//! Turns weights into tract graphs and runs them.

mod builder;
mod convolution;
pub mod gpu;
mod graph;
pub mod kernels;
pub mod model_file;
mod operators;
pub mod search;
mod seeded;
mod tensor_file;
mod threads;
mod transformer;
mod vector;
mod weights;

pub use builder::{Builder, Precision, Wire};
pub use convolution::{Block, Conv, IMAGENET_MEAN, IMAGENET_STD};
pub use graph::{Graph, KvCache, Value, floats, indices, value};
pub use model_file::ModelFile;
pub use seeded::Seeded;
pub use tensor_file::TensorFile;
pub use threads::{background_threads, share, use_threads, with_threads_awake};
pub use transformer::{Activation, Attention};
pub use weights::{Matrix, Weights, Within};
