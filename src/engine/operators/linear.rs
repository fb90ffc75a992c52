//! A linear layer over `[rows, inputs]` floats, each row quantized to its own range as it arrives.

use tract_core::internal::*;

use super::{Operator, elements, filled, multiply, to_level};
use crate::engine::Matrix;
use crate::engine::kernels::{GROUP_INPUTS, LARGEST_ACTIVATION, PackedWeights, Windows};

pub struct QuantizedLinear {
    weights: PackedWeights,
    scales: Vec<f32>,
    /// What each output gains when every input rises by one.
    weight_sums: Vec<f32>,
    biases: Vec<f32>,
}

impl QuantizedLinear {
    pub fn new(matrix: &Matrix, biases: Vec<f32>) -> Self {
        let weights = PackedWeights::new(&matrix.values, matrix.scales.len(), 1);
        Self { weights, scales: matrix.scales.clone(), weight_sums: matrix.row_sums().collect(), biases }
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
        let mut levels = vec![0; rows * width + GROUP_INPUTS];
        let input_rows = elements(&inputs[0])?.chunks(width);
        let ranges: Vec<_> = input_rows.zip(levels.chunks_mut(width)).map(|(x, levels)| quantize(x, levels)).collect();
        let starts: Vec<_> = (0..rows).map(|row| row * width).collect();
        let windows = Windows { input: &levels, starts: &starts, segments: &[0] };
        filled(&[rows, self.scales.len()], |output: &mut [f32]| {
            multiply(windows, &self.weights, output, |row, columns, sums, output| {
                let (lowest, step) = ranges[row];
                let constants = self.weight_sums[columns.clone()].iter().zip(&self.biases[columns.clone()]);
                let terms = sums.iter().zip(&self.scales[columns]).zip(constants);
                for (y, ((&sum, scale), (weight_sum, bias))) in output.iter_mut().zip(terms) {
                    *y = sum as f32 * scale * step + lowest * weight_sum + bias;
                }
            })
        })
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
