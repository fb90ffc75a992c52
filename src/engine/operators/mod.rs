//! The fused operators, and the wrapper that makes each a tract operator.

mod attention;
mod conv;
mod linear;
mod norm;
mod pixels;
mod product;

pub use attention::FusedAttention;
pub use conv::QuantizedConv;
pub use linear::QuantizedLinear;
pub use norm::FusedNorm;
pub use pixels::{MaxPool, QuantizePixels};

use std::fmt;

use tract_core::internal::*;

use super::graph::elements;
use super::kernels::LARGEST_ACTIVATION;

/// Below this, handing work to another thread costs more than it saves.
const LEAST_SHARED_MULTIPLICATIONS: usize = 1_000_000;
/// The same, for a pass over floats.
const LEAST_TASK_FLOATS: usize = 8192;
/// Several, so that a thread that is held up delays little.
const TASKS_PER_THREAD: usize = 8;

/// A stateless operator with one output.
pub trait Operator: Send + Sync + 'static {
    fn name(&self) -> &'static str;
    fn output_fact(&self, input: &TypedFact) -> TypedFact;
    fn run(&self, inputs: TVec<TValue>) -> TractResult<Tensor>;
}

/// tract clones operators as it optimizes; the `Arc` keeps one copy of the weights.
#[derive(Clone)]
pub struct Fused(pub Arc<dyn Operator>);

impl fmt::Debug for Fused {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.name())
    }
}

impl PartialEq for Fused {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Fused {}

impl Op for Fused {
    fn name(&self) -> StaticName {
        self.0.name().into()
    }

    op_as_typed_op!();
}

impl EvalOp for Fused {
    op_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        Ok(tvec![self.0.run(inputs)?.into()])
    }
}

impl TypedOp for Fused {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![self.0.output_fact(inputs[0])])
    }

    as_op!();
}

fn rows_per_task(width: usize) -> usize {
    LEAST_TASK_FLOATS.div_ceil(width)
}

pub fn filled<T: Datum>(shape: &[usize], fill: impl FnOnce(&mut [T])) -> TractResult<Tensor> {
    let mut tensor = Tensor::zero_dt(T::datum_type(), shape)?;
    fill(tensor.try_as_plain_ram_mut()?.as_slice_mut()?);
    Ok(tensor)
}

/// Rounds into 0..=127. Adding 2^23 leaves the integer in the low bits, which vectorizes where `as u8` does not.
#[inline(always)]
fn to_level(x: f32) -> u8 {
    let positive = if x > 0.0 { x } else { 0.0 };
    let clamped = if positive < f32::from(LARGEST_ACTIVATION) { positive } else { f32::from(LARGEST_ACTIVATION) };
    (clamped + 8_388_608.0).to_bits() as u8
}
