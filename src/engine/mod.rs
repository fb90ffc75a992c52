//! Turns weights into tract graphs and runs them.

mod builder;
mod convolution;
mod graph;
pub mod kernels;
pub mod model_file;
mod operators;
pub mod search;
mod tensor_file;
mod transformer;
mod weights;

pub use builder::{Builder, Precision, Wire};
pub use convolution::{Block, Conv, IMAGENET_MEAN, IMAGENET_STD};
pub use graph::{Graph, KvCache, Value, floats, value};
pub use model_file::ModelFile;
pub use tensor_file::TensorFile;
pub use transformer::{Activation, Attention};
pub use weights::{Matrix, Weights};

use thread_priority::{
    NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy, set_thread_priority_and_policy, thread_native_id,
};
use tract_linalg::multithread::{Executor, set_default_executor};

/// Sizes the pool that tract's operators and ours share. Call it once, before any model runs.
pub fn use_threads(count: usize) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("engine-{index}")).build_global()?;
    set_default_executor(Executor::RayonGlobal);
    Ok(())
}

/// Threads that run only when nothing else wants the CPU. Graphs run inside `install` use them.
pub fn background_threads(count: usize) -> anyhow::Result<rayon::ThreadPool> {
    let step_back = |_| {
        let idle = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
        if let Err(error) = set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Min, idle) {
            log::warn!("cannot lower a background thread's priority: {error}");
        }
    };
    let builder = rayon::ThreadPoolBuilder::new().num_threads(count).start_handler(step_back);
    Ok(builder.thread_name(|index| format!("background-{index}")).build()?)
}
