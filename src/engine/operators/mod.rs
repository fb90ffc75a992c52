//! The fused operators, and the wrapper that makes each a tract operator.

mod attention;
mod conv;
mod linear;
mod pixels;

pub use attention::FusedAttention;
pub use conv::QuantizedConv;
pub use linear::QuantizedLinear;
pub use pixels::{MaxPool, QuantizePixels};

use std::fmt;
use std::ops::Range;

use rayon::prelude::*;
use tract_core::internal::*;

use super::graph::elements;
use super::kernels::{BLOCK_OUTPUTS, Kernel, LARGEST_ACTIVATION, PackedWeights, Sums, Windows};

/// Few enough rows that their input stays in cache while the weights stream past.
const MOST_TASK_ROWS: usize = 48;
/// Below this, waking another thread costs more than it saves.
const LEAST_SHARED_MULTIPLICATIONS: usize = 400_000;
const LEAST_SHARED_ROWS: usize = 12;

/// A stateless operator with one output.
pub trait Operator: Send + Sync + 'static {
    fn name(&self) -> &'static str;
    fn output_fact(&self, input: &TypedFact) -> TypedFact;
    fn run(&self, inputs: &[TValue]) -> TractResult<Tensor>;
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
        Ok(tvec![self.0.run(&inputs)?.into()])
    }
}

impl TypedOp for Fused {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![self.0.output_fact(inputs[0])])
    }

    as_op!();
}

fn filled<T: Datum>(shape: &[usize], fill: impl FnOnce(&mut [T])) -> TractResult<Tensor> {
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

/// Multiplies every window by `weights`, on all threads, and has `store(row, columns, sums, output)` finish each
/// run of sums while it is still in cache.
fn multiply<T: Send>(
    windows: Windows,
    weights: &PackedWeights,
    output: &mut [T],
    store: impl Fn(usize, Range<usize>, &[i32], &mut [T]) + Sync,
) {
    let (rows, width, kernel) = (windows.starts.len(), weights.outputs(), Kernel::best());
    let shared = rows * weights.size() >= LEAST_SHARED_MULTIPLICATIONS;
    let threads = if shared { rayon::current_num_threads() } else { 1 };
    let store_block = |first_row: usize, block: usize, sums: &[Sums], output: &mut [T]| {
        let columns = block * BLOCK_OUTPUTS..width.min((block + 1) * BLOCK_OUTPUTS);
        for (row, (sums, output)) in sums.iter().zip(output.chunks_mut(width)).enumerate() {
            store(first_row + row, columns.clone(), &sums[..columns.len()], &mut output[columns.clone()]);
        }
    };
    let blocks = width.div_ceil(BLOCK_OUTPUTS);
    // A decoder's few rows are bound by reading the weights, so each thread takes a share of those.
    if threads > 1 && rows < LEAST_SHARED_ROWS {
        let mut sums = vec![[0; BLOCK_OUTPUTS]; blocks * rows];
        sums.par_chunks_mut(rows).enumerate().for_each(|(block, sums)| kernel.multiply(windows, weights, block, sums));
        return sums.chunks(rows).enumerate().for_each(|(block, sums)| store_block(0, block, sums, output));
    }
    let task_rows = rows.div_ceil(rows.div_ceil(MOST_TASK_ROWS).next_multiple_of(threads)).next_multiple_of(4);
    let task = |(index, output): (usize, &mut [T])| {
        let starts = &windows.starts[index * task_rows..][..output.len() / width];
        let sums = &mut [[0; BLOCK_OUTPUTS]; MOST_TASK_ROWS][..starts.len()];
        for block in 0..blocks {
            kernel.multiply(Windows { starts, ..windows }, weights, block, sums);
            store_block(index * task_rows, block, sums, output);
        }
    };
    if threads > 1 {
        output.par_chunks_mut(task_rows * width).enumerate().for_each(task);
    } else {
        output.chunks_mut(task_rows * width).enumerate().for_each(task);
    }
}
