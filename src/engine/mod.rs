//! Turns weights into tract graphs and runs them.

mod builder;
mod convolution;
mod graph;
pub mod kernels;
pub mod model_file;
mod operators;
pub mod search;
mod transformer;
mod weights;

pub use builder::{Builder, Precision, Wire};
pub use convolution::{Block, Conv, IMAGENET_MEAN, IMAGENET_STD};
pub use graph::{Graph, KvCache, Value, floats, value};
pub use model_file::ModelFile;
pub use transformer::{Activation, Attention};
pub use weights::{Matrix, Weights};

use tract_linalg::multithread::{Executor, set_default_executor};

/// Sizes the pool that tract's operators and ours share. Call it once, before any model runs.
pub fn use_threads(count: usize) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("engine-{index}")).build_global()?;
    set_default_executor(Executor::RayonGlobal);
    Ok(())
}
