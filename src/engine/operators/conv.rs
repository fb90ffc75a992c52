//! A 2D or 3D convolution over 7-bit `[time, height, width, channel]` maps, with bias, residual and ReLU fused in.

use std::ops::Range;

use tract_core::internal::*;

use super::{Operator, elements, filled, multiply, to_level};
use crate::engine::builder::Levels;
use crate::engine::kernels::{BLOCK_OUTPUTS, GROUP_INPUTS, PackedWeights, Windows};
use crate::engine::{Conv, Matrix};

pub struct QuantizedConv {
    shape: Conv,
    weights: PackedWeights,
    input_zero: u8,
    /// These three are in units of the output's step.
    scales: Vec<f32>,
    biases: Vec<f32>,
    residual_scale: f32,
    /// Rounding into 0..=127 is the ReLU. Without one the output is float.
    relu: bool,
}

enum Residual<'a> {
    None,
    Levels(&'a [u8]),
    Floats(&'a [f32]),
}

impl QuantizedConv {
    pub fn new(
        shape: Conv,
        matrix: &Matrix,
        biases: &[f32],
        input: Levels,
        residual: Option<Levels>,
        output: Option<Levels>,
    ) -> Self {
        let step = |levels: Option<Levels>| levels.map_or(1.0, |levels| levels.step);
        let offset = f32::from(input.zero) * input.step;
        Self {
            shape,
            weights: PackedWeights::new(&matrix.values, shape.outputs, shape.kernel[0] * shape.kernel[1]),
            input_zero: input.zero,
            scales: matrix.scales.iter().map(|scale| scale * input.step / step(output)).collect(),
            biases: biases.iter().zip(matrix.row_sums()).map(|(b, sum)| (b - offset * sum) / step(output)).collect(),
            residual_scale: step(residual) / step(output),
            relu: output.is_some(),
        }
    }

    /// The input with half a kernel of zeros on every side, and its new extents.
    fn padded<'a>(&self, input: &'a [u8], extents: [usize; 3], channels: usize) -> (Cow<'a, [u8]>, [usize; 3]) {
        let margins = self.shape.kernel.map(|taps| taps / 2);
        if margins == [0; 3] && channels.is_multiple_of(GROUP_INPUTS) {
            return (input.into(), extents);
        }
        let [frames, height, width] = [0, 1, 2].map(|axis| extents[axis] + 2 * margins[axis]);
        let mut padded = vec![self.input_zero; frames * height * width * channels + GROUP_INPUTS];
        for (index, row) in input.chunks(extents[2] * channels).enumerate() {
            let (t, y) = (index / extents[1] + margins[0], index % extents[1] + margins[1]);
            padded[((t * height + y) * width + margins[2]) * channels..][..row.len()].copy_from_slice(row);
        }
        (padded.into(), [frames, height, width])
    }

    #[inline(always)]
    fn finish(&self, row: usize, columns: Range<usize>, sums: &[i32], residual: &Residual, output: &mut [f32]) {
        let first = row * self.shape.outputs + columns.start;
        let terms = sums.iter().zip(&self.scales[columns.clone()]).zip(&self.biases[columns]);
        let pairs = output.iter_mut().zip(terms.map(|((&sum, scale), bias)| sum as f32 * scale + bias));
        let scale = self.residual_scale;
        match residual {
            Residual::None => pairs.for_each(|(y, x)| *y = x),
            Residual::Levels(r) => pairs.zip(&r[first..]).for_each(|((y, x), &r)| *y = x + f32::from(r) * scale),
            Residual::Floats(r) => pairs.zip(&r[first..]).for_each(|((y, x), r)| *y = x + r * scale),
        }
    }
}

impl Operator for QuantizedConv {
    fn name(&self) -> &'static str {
        "QuantizedConv"
    }

    fn output_fact(&self, input: &TypedFact) -> TypedFact {
        let extents = input.shape.iter().zip(self.shape.stride).map(|(extent, stride)| extent.divceil(stride));
        let shape: TVec<_> = extents.chain([self.shape.outputs.to_dim()]).collect();
        if self.relu { u8::fact(shape) } else { f32::fact(shape) }
    }

    fn run(&self, inputs: &[TValue]) -> TractResult<Tensor> {
        let &[frames, height, width, channels] = inputs[0].shape() else { bail!("a map has four axes") };
        let Conv { kernel, stride, outputs } = self.shape;
        let (input, padded) = self.padded(elements(&inputs[0])?, [frames, height, width], channels);
        let offset = |t: usize, y: usize, x: usize| ((t * padded[1] + y) * padded[2] + x) * channels;
        let shape = [frames.div_ceil(stride[0]), height.div_ceil(stride[1]), width.div_ceil(stride[2]), outputs];
        let mut starts = Vec::with_capacity(shape[..3].iter().product());
        for t in (0..frames).step_by(stride[0]) {
            for y in (0..height).step_by(stride[1]) {
                starts.extend((0..width).step_by(stride[2]).map(|x| offset(t, y, x)));
            }
        }
        let segments: Vec<_> = (0..kernel[0] * kernel[1]).map(|i| offset(i / kernel[1], i % kernel[1], 0)).collect();
        let windows = Windows { input: &input, starts: &starts, segments: &segments };
        let residual = match inputs.get(1) {
            None => Residual::None,
            Some(tensor) if tensor.datum_type() == DatumType::U8 => Residual::Levels(elements(tensor)?),
            Some(tensor) => Residual::Floats(elements(tensor)?),
        };
        if !self.relu {
            return filled(&shape, |output| {
                multiply(windows, &self.weights, output, |row, at, sums, y| self.finish(row, at, sums, &residual, y))
            });
        }
        filled(&shape, |output: &mut [u8]| {
            multiply(windows, &self.weights, output, |row, columns, sums, output| {
                let mut values = [0.0; BLOCK_OUTPUTS];
                self.finish(row, columns, sums, &residual, &mut values);
                output.iter_mut().zip(&values).for_each(|(level, &value)| *level = to_level(value));
            })
        })
    }
}
