//! A linear layer over `[rows, inputs]` floats, each row quantized to its own range as it arrives.

use rayon::prelude::*;
use tract_core::internal::*;

use super::{Operator, elements, filled, multiply, to_level};
use crate::engine::Matrix;
use crate::engine::kernels::{GROUP_INPUTS, LARGEST_ACTIVATION, PackedWeights, Windows};

/// Fewer are quantized sooner than they are handed to another thread.
const LEAST_TASK_INPUTS: usize = 32_768;

pub struct QuantizedLinear {
    weights: PackedWeights,
    scales: Vec<f32>,
    /// What each output gains when every input rises by one.
    weight_sums: Vec<f32>,
    biases: Vec<f32>,
    /// A second pass multiplies what the first rounded away, which gives inputs about 14 bits.
    passes: usize,
}

impl QuantizedLinear {
    pub fn new(matrix: &Matrix, biases: Vec<f32>, passes: usize) -> Self {
        let weights = PackedWeights::new(&matrix.values, matrix.scales.len(), 1);
        Self { weights, scales: matrix.scales.clone(), weight_sums: matrix.row_sums().collect(), biases, passes }
    }
}

impl Operator for QuantizedLinear {
    fn name(&self) -> &'static str {
        "QuantizedLinear"
    }

    fn output_fact(&self, input: &TypedFact) -> TypedFact {
        f32::fact([input.shape[0].clone(), self.scales.len().to_dim()])
    }

    fn run(&self, inputs: &[TValue]) -> TractResult<Tensor> {
        let (rows, width) = (inputs[0].shape()[0], inputs[0].shape()[1]);
        let (outputs, passes) = (self.scales.len(), self.passes);
        let mut levels = vec![0; rows * passes * width + GROUP_INPUTS];
        let mut ranges = vec![(0.0, 0.0); rows * passes];
        let targets = levels.par_chunks_mut(passes * width).zip(ranges.par_chunks_mut(passes));
        let tasks =
            elements(&inputs[0])?.par_chunks(width).zip(targets).with_min_len(LEAST_TASK_INPUTS.div_ceil(width));
        tasks.for_each(|(row, (levels, ranges))| quantize_in_passes(row, levels, ranges));

        let starts: Vec<_> = (0..rows * passes).map(|row| row * width).collect();
        let windows = Windows { input: &levels, starts: &starts, segments: &[0] };
        let products = filled(&[rows * passes, outputs], |output: &mut [f32]| {
            multiply(windows, &self.weights, output, |row, columns, sums, output| {
                let ((lowest, step), bias_share) = (ranges[row], f32::from(row.is_multiple_of(passes)));
                let constants = self.weight_sums[columns.clone()].iter().zip(&self.biases[columns.clone()]);
                let terms = sums.iter().zip(&self.scales[columns]).zip(constants);
                for (y, ((&sum, scale), (weight_sum, bias))) in output.iter_mut().zip(terms) {
                    *y = sum as f32 * scale * step + lowest * weight_sum + bias_share * bias;
                }
            })
        })?;
        if passes == 1 {
            return Ok(products);
        }
        let products = elements::<f32>(&products)?;
        filled(&[rows, outputs], |output: &mut [f32]| {
            for (row, product) in products.chunks(outputs).enumerate() {
                output[row / passes * outputs..].iter_mut().zip(product).for_each(|(y, part)| *y += part);
            }
        })
    }
}

/// Each pass quantizes the error that the passes before it left.
fn quantize_in_passes(row: &[f32], levels: &mut [u8], ranges: &mut [(f32, f32)]) {
    let (mut rest, last) = (Cow::Borrowed(row), ranges.len() - 1);
    for (pass, (levels, range)) in levels.chunks_mut(row.len()).zip(ranges).enumerate() {
        *range = quantize(&rest, levels);
        if pass < last {
            rest.to_mut().iter_mut().zip(levels).for_each(|(x, level)| *x -= range.0 + f32::from(*level) * range.1);
        }
    }
}

/// Returns `(lowest, step)` such that `x ≈ lowest + level * step`.
fn quantize(row: &[f32], levels: &mut [u8]) -> (f32, f32) {
    // Eight running bounds, compared by `if`, compile to vector instructions; one pair under `f32::min` does not.
    let (mut lows, mut highs) = ([row[0]; 8], [row[0]; 8]);
    let mut widen = |values: &[f32]| {
        for ((&x, low), high) in values.iter().zip(&mut lows).zip(&mut highs) {
            *low = if x < *low { x } else { *low };
            *high = if x > *high { x } else { *high };
        }
    };
    let (whole, rest) = row.as_chunks::<8>();
    whole.iter().for_each(|values| widen(values));
    widen(rest);
    let (lowest, highest) = (lows.into_iter().fold(row[0], f32::min), highs.into_iter().fold(row[0], f32::max));
    let step = (highest - lowest).max(1e-20) / f32::from(LARGEST_ACTIVATION);
    let levels_per_unit = step.recip();
    levels.iter_mut().zip(row).for_each(|(level, x)| *level = to_level((x - lowest) * levels_per_unit));
    (lowest, step)
}
