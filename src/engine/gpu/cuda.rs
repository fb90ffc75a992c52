//! tract-cuda, kept to one thread: each thread that touched it would get its own stream, cuBLAS and cuDNN.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Mutex};

use tract_core::internal::*;
use tract_core::ops::konst::Const;
use tract_core::ops::source::TypedSource;
use tract_gpu::fact::DeviceTypedFactExt;
use tract_gpu::tensor::{DeviceTensor, LazyHostStorage};

use super::NoGpu;
use crate::sync::lock;

const THREAD_NAME: &str = "gpu";
/// tract-cuda's kernels do not compile for less.
const LEAST_COMPUTE_CAPABILITY: (i32, i32) = (8, 0);

static FALLBACKS: Mutex<Vec<String>> = Mutex::new(Vec::new());
static THREAD: LazyLock<Result<rayon::ThreadPool, rayon::ThreadPoolBuildError>> = LazyLock::new(|| {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() != Some(THREAD_NAME) {
            report(panic);
        }
    }));
    rayon::ThreadPoolBuilder::new().num_threads(1).thread_name(|_| THREAD_NAME.into()).build()
});

/// tract-cuda panics over missing headers, missing symbols and a full GPU. Here those become errors.
fn on_gpu<T: Send>(work: impl FnOnce() -> TractResult<T> + Send) -> TractResult<T> {
    THREAD.as_ref()?.install(|| panic::catch_unwind(AssertUnwindSafe(work))).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let cause = message.and_then(|message| message.split("Stack backtrace").next()).unwrap_or("CUDA failed");
        bail!("{}", cause.split_whitespace().collect::<Vec<_>>().join(" "))
    })
}

/// Checks the driver, the libraries and the GPU, and compiles the kernels if they are not cached. Returns its name.
pub fn start() -> TractResult<String> {
    if let Err(error) = tract_cuda::utils::ensure_cuda_runtime_dependencies("CUDA cannot be used") {
        let has_no_driver = error.root_cause().to_string().starts_with("CUDA driver library not found");
        return Err(if has_no_driver { NoGpu("there is no NVIDIA driver").into() } else { error });
    }
    on_gpu(|| {
        let device = cudarc::driver::CudaContext::new(0).context("the NVIDIA driver has no GPU for us")?;
        let (name, capability @ (major, minor)) = (device.name()?, device.compute_capability()?);
        let advice = "8.0 is needed, as in Jetson Orin and Thor";
        ensure!(capability >= LEAST_COMPUTE_CAPABILITY, "{name} has compute capability {major}.{minor}; {advice}");
        log::info!("starting {name}; the first time, compiling its kernels takes a minute or more");
        // f16 would send 3D convolutions to a naive kernel, so this is how they reach the tensor cores.
        tract_core::tract_data::knobs::set_str("TRACT_CUDA_ALLOW_TF32", "true");
        tract_cuda::with_cuda_stream(|_| Ok(name))
    })
}

/// The operators left on the CPU by the graphs built since the last call.
pub fn take_fallbacks() -> Vec<String> {
    std::mem::take(&mut lock(&FALLBACKS))
}

pub struct Plan(Box<dyn Runnable>);

impl Plan {
    pub fn new(model: TypedModel) -> TractResult<Self> {
        let runtime = tract_core::runtime::runtime_for_name("cuda")?.context("tract has no CUDA runtime")?;
        let model = model.into_decluttered()?;
        let plan = on_gpu(|| runtime.prepare(model))?;
        let runs_on_cpu = |node: &&TypedNode| {
            // By name, because a transfer may be wrapped in a fused change of axes.
            let is_transfer = node.op.name().starts_with("DeviceSync");
            let only_moves_data = node.op_is::<TypedSource>() || node.op_is::<Const>() || is_transfer;
            !only_moves_data && node.outputs.iter().any(|output| output.fact.as_device_fact().is_none())
        };
        let nodes = plan.typed_model().into_iter().flat_map(|model| model.nodes());
        lock(&FALLBACKS).extend(nodes.filter(runs_on_cpu).map(|node| node.op.name().into_owned()));
        Ok(Self(plan))
    }

    /// The last `caches` outputs stay on the GPU alone. The rest are on both sides, so an encoder's outputs are not
    /// uploaded again for each step of its decoder.
    pub fn run(&self, inputs: TVec<TValue>, caches: usize) -> TractResult<TVec<TValue>> {
        on_gpu(|| {
            let outputs = self.0.run(inputs)?;
            outputs[..outputs.len() - caches].iter().try_for_each(|output| output.try_as_plain_ram().map(drop))?;
            Ok(outputs)
        })
    }

    /// These rows of a cache, copied within the GPU. `None` if it is not there.
    pub fn rows_of(&self, cache: &TValue, rows: &[usize]) -> TractResult<Option<TValue>> {
        let Some(source) = cache.storage_as::<LazyHostStorage>().and_then(LazyHostStorage::device) else {
            return Ok(None);
        };
        ensure!(rows.iter().all(|&row| row < source.shape()[0]), "a cache has no such row");
        on_gpu(|| {
            let kept = DeviceTensor::uninitialized::<f32>(&[&[rows.len()], &source.shape()[1..]].concat())?;
            let context = tract_gpu::device::get_context()?;
            for (to, &from) in rows.iter().enumerate() {
                context.assign_slice(&kept, to..to + 1, source, from..from + 1, 0)?;
            }
            Ok(Some(LazyHostStorage::new(kept)?.into_tensor().into()))
        })
    }
}
