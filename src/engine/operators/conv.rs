//! A 2D or 3D convolution over 7-bit `[time, height, width, channel]` maps, with bias, residual and ReLU fused in.

use tract_core::internal::*;

use super::product::multiply;
use super::{Operator, elements, filled, to_level};
use crate::engine::builder::Levels;
use crate::engine::kernels::{BLOCK_OUTPUTS, GROUP_INPUTS, PackedWeights, Windows, prefetch};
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

#[derive(Clone, Copy)]
enum Residual<'a> {
    None,
    /// Levels that lie where the output goes: a block's input has no later use, and is still in cache.
    InOutput,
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

    /// `convert` gets each output in units of its step.
    fn convolve<T: Send + Copy + Into<f32>>(
        &self,
        windows: Windows,
        residual: Residual,
        output: &mut [T],
        convert: impl Fn(f32) -> T + Sync,
    ) {
        multiply(
            windows,
            &self.weights,
            output,
            |row, columns| {
                if let Residual::Floats(all) = residual {
                    prefetch(&all[row * self.shape.outputs..][columns]);
                }
            },
            #[inline(always)]
            |row, columns, sums, output| {
                let (first, count) = (row * self.shape.outputs + columns.start, sums.len());
                let (scales, biases) = (&self.scales[columns.start..][..count], &self.biases[columns.start..][..count]);
                let mut values = [0.0; BLOCK_OUTPUTS];
                for index in 0..count {
                    values[index] = sums[index] as f32 * scales[index] + biases[index];
                }
                let (values, scale) = (&mut values[..count], self.residual_scale);
                match residual {
                    Residual::None => {}
                    Residual::InOutput => add_scaled(values, &output[..count], scale),
                    Residual::Floats(all) => add_scaled(values, &all[first..][..count], scale),
                }
                for index in 0..count {
                    output[index] = convert(values[index]);
                }
            },
        );
    }
}

#[inline(always)]
fn add_scaled<T: Copy + Into<f32>>(values: &mut [f32], residuals: &[T], scale: f32) {
    for index in 0..values.len() {
        values[index] += residuals[index].into() * scale;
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

    fn run(&self, mut inputs: TVec<TValue>) -> TractResult<Tensor> {
        let residual = inputs.drain(1..).next();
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
        let residual = match residual {
            Some(levels) if self.relu && levels.datum_type() == DatumType::U8 => {
                let mut output = levels.into_tensor();
                ensure!(output.shape() == shape, "a residual has its output's shape");
                self.convolve(windows, Residual::InOutput, output.try_as_plain_ram_mut()?.as_slice_mut()?, to_level);
                return Ok(output);
            }
            Some(ref floats) => Residual::Floats(elements(floats)?),
            None => Residual::None,
        };
        match self.relu {
            true => filled(&shape, |output| self.convolve(windows, residual, output, to_level)),
            false => filled(&shape, |output| self.convolve(windows, residual, output, |value| value)),
        }
    }
}
