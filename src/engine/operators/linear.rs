//! A linear layer over `[rows, inputs]` floats, each row quantized to its own range as it arrives.

use tract_core::internal::*;

use super::product::multiply;
use super::{Operator, elements, filled, rows_per_task, to_level};
use crate::engine::Matrix;
use crate::engine::kernels::{BLOCK_OUTPUTS, GROUP_INPUTS, LARGEST_ACTIVATION, PackedWeights, Windows, vectorized};
use crate::engine::threads::share;
use crate::engine::vector::{self, higher};

pub struct QuantizedLinear {
    weights: PackedWeights,
    scales: Vec<f32>,
    /// What each output gains when every input rises by one.
    weight_sums: Vec<f32>,
    biases: Vec<f32>,
    /// A second pass multiplies what the first rounded away, which gives inputs about 14 bits.
    passes: usize,
    /// Zero makes a ReLU.
    floor: f32,
}

impl QuantizedLinear {
    pub fn new(matrix: &Matrix, biases: Vec<f32>, passes: usize, relu: bool) -> Self {
        let weights = PackedWeights::new(&matrix.values, matrix.scales.len(), 1);
        let (weight_sums, floor) = (matrix.row_sums().collect(), if relu { 0.0 } else { f32::NEG_INFINITY });
        Self { weights, scales: matrix.scales.clone(), weight_sums, biases, passes, floor }
    }
}

impl Operator for QuantizedLinear {
    fn name(&self) -> &'static str {
        "QuantizedLinear"
    }

    fn output_fact(&self, input: &TypedFact) -> TypedFact {
        f32::fact([input.shape[0].clone(), self.scales.len().to_dim()])
    }

    fn run(&self, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (rows, width) = (inputs[0].shape()[0], inputs[0].shape()[1]);
        let (outputs, passes) = (self.scales.len(), self.passes);
        let mut levels = vec![0; rows * passes * width + GROUP_INPUTS];
        let mut ranges = vec![(0.0, 0.0); rows * passes];
        let step = rows_per_task(width);
        let targets = levels.chunks_mut(step * passes * width).zip(ranges.chunks_mut(step * passes));
        share(elements(&inputs[0])?.chunks(step * width).zip(targets), |(rows, (levels, ranges))| {
            let targets = levels.chunks_mut(passes * width).zip(ranges.chunks_mut(passes));
            rows.chunks(width).zip(targets).for_each(|(row, (levels, ranges))| quantize_in_passes(row, levels, ranges));
        });

        let starts: Vec<_> = (0..rows * passes).map(|row| row * width).collect();
        let windows = Windows { input: &levels, starts: &starts, segments: &[0] };
        let floor = if passes == 1 { self.floor } else { f32::NEG_INFINITY };
        let products = filled(&[rows * passes, outputs], |output: &mut [f32]| {
            multiply(
                windows,
                &self.weights,
                output,
                |_, _| {},
                #[inline(always)]
                |row, columns, sums, output| {
                    let ((lowest, step), count) = (ranges[row], sums.len());
                    let bias_share = f32::from(passes == 1 || row.is_multiple_of(passes));
                    let (scales, biases) =
                        (&self.scales[columns.start..][..count], &self.biases[columns.start..][..count]);
                    let (weight_sums, mut values) = (&self.weight_sums[columns.start..][..count], [0.0; BLOCK_OUTPUTS]);
                    for i in 0..count {
                        let y = sums[i] as f32 * scales[i] * step + lowest * weight_sums[i] + bias_share * biases[i];
                        values[i] = higher(y, floor);
                    }
                    output.copy_from_slice(&values[..count]);
                },
            );
        })?;
        if passes == 1 {
            return Ok(products);
        }
        let products = elements::<f32>(&products)?;
        filled(&[rows, outputs], |output: &mut [f32]| {
            for (row, product) in products.chunks(outputs).enumerate() {
                output[row / passes * outputs..].iter_mut().zip(product).for_each(|(y, part)| *y += part);
            }
            output.iter_mut().for_each(|y| *y = higher(*y, self.floor));
        })
    }
}

/// Each pass quantizes the error that the passes before it left.
fn quantize_in_passes(row: &[f32], levels: &mut [u8], ranges: &mut [(f32, f32)]) {
    let (mut rest, last) = (Cow::Borrowed(row), ranges.len() - 1);
    for (pass, (levels, range)) in levels.chunks_mut(row.len()).zip(ranges).enumerate() {
        *range = vectorized(
            #[inline(always)]
            || quantize(&rest, levels),
        );
        if pass < last {
            rest.to_mut().iter_mut().zip(levels).for_each(|(x, level)| *x -= range.0 + f32::from(*level) * range.1);
        }
    }
}

/// Returns `(lowest, step)` such that `x ≈ lowest + level * step`.
#[inline(always)]
fn quantize(row: &[f32], levels: &mut [u8]) -> (f32, f32) {
    let lowest = vector::lowest(row);
    let step = (vector::highest(row) - lowest).max(1e-20) / f32::from(LARGEST_ACTIVATION);
    let levels_per_unit = step.recip();
    for (level, x) in levels.iter_mut().zip(row) {
        *level = to_level((x - lowest) * levels_per_unit);
    }
    (lowest, step)
}
