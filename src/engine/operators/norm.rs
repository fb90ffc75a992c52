//! Layer norm and RMS norm of `[rows, width]`, with a residual sum fused in.

use tract_core::internal::*;

use super::{Operator, elements, filled, rows_per_task};
use crate::engine::kernels::vectorized;
use crate::engine::threads::share;
use crate::engine::vector::sum_of;

/// Normalizes its input, or the sum of its two inputs.
pub struct FusedNorm {
    pub gains: Vec<f32>,
    pub biases: Vec<f32>,
    pub epsilon: f32,
    /// False for RMS norm.
    pub centres: bool,
}

impl FusedNorm {
    #[inline(always)]
    fn normalize(&self, row: &mut [f32]) {
        let width = row.len() as f32;
        let mean = if self.centres { sum_of(row, |x| x) / width } else { 0.0 };
        let scale = (sum_of(row, |x| (x - mean) * (x - mean)) / width + self.epsilon).sqrt().recip();
        for ((x, gain), bias) in row.iter_mut().zip(&self.gains).zip(&self.biases) {
            *x = (*x - mean) * scale * gain + bias;
        }
    }
}

impl Operator for FusedNorm {
    fn name(&self) -> &'static str {
        "FusedNorm"
    }

    fn output_fact(&self, input: &TypedFact) -> TypedFact {
        f32::fact(input.shape.clone())
    }

    fn run(&self, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (input, width) = (elements::<f32>(&inputs[0])?, self.gains.len());
        let change = inputs.get(1).map(|change| elements::<f32>(change)).transpose()?;
        let step = rows_per_task(width) * width;
        filled(inputs[0].shape(), |output: &mut [f32]| {
            share(output.chunks_mut(step).enumerate(), |(task, rows)| {
                vectorized(
                    #[inline(always)]
                    || {
                        rows.copy_from_slice(&input[task * step..][..rows.len()]);
                        for (x, change) in rows.iter_mut().zip(change.map_or(&[][..], |all| &all[task * step..])) {
                            *x += change;
                        }
                        for row in rows.chunks_mut(width) {
                            self.normalize(row);
                        }
                    },
                );
            });
        })
    }
}
