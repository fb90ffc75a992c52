//! The two steps of a convolutional stem that only move bytes.

use tract_core::internal::*;

use super::{Operator, elements, filled, to_level};
use crate::engine::builder::Levels;
use crate::engine::threads::share;

const TASK_PIXELS: usize = 8192;

/// RGB bytes to normalized 7-bit levels, by table.
pub struct QuantizePixels([[u8; 256]; 3]);

impl QuantizePixels {
    /// `normalize(channel, byte)` gives the float that a level stands for.
    pub fn new(levels: Levels, normalize: impl Fn(usize, f32) -> f32) -> Self {
        let level =
            |channel, byte: usize| to_level(normalize(channel, byte as f32) / levels.step + f32::from(levels.zero));
        Self([0, 1, 2].map(|channel| std::array::from_fn(|byte| level(channel, byte))))
    }
}

impl Operator for QuantizePixels {
    fn name(&self) -> &'static str {
        "QuantizePixels"
    }

    fn output_fact(&self, input: &TypedFact) -> TypedFact {
        u8::fact(input.shape.clone())
    }

    fn run(&self, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let pixels = elements::<u8>(&inputs[0])?.as_chunks::<3>().0;
        filled(inputs[0].shape(), |output: &mut [u8]| {
            let tasks = output.as_chunks_mut().0.chunks_mut(TASK_PIXELS).zip(pixels.chunks(TASK_PIXELS));
            share(tasks, |(levels, pixels)| {
                for (levels, rgb) in levels.iter_mut().zip(pixels) {
                    *levels = [0, 1, 2].map(|channel| self.0[channel][usize::from(rgb[channel])]);
                }
            });
        })
    }
}

/// ResNet's 3x3 pooling with stride 2, on each frame of a map.
pub struct MaxPool;

impl Operator for MaxPool {
    fn name(&self) -> &'static str {
        "QuantizedMaxPool"
    }

    fn output_fact(&self, input: &TypedFact) -> TypedFact {
        let shape = &input.shape;
        u8::fact([shape[0].clone(), shape[1].divceil(2), shape[2].divceil(2), shape[3].clone()])
    }

    fn run(&self, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let &[frames, height, width, channels] = inputs[0].shape() else { bail!("a map has four axes") };
        let (input, row_bytes) = (elements::<u8>(&inputs[0])?, width * channels);
        let around = |index: usize, extent: usize| (2 * index).saturating_sub(1)..extent.min(2 * index + 2);
        let shape = [frames, height.div_ceil(2), width.div_ceil(2), channels];
        filled(&shape, |output: &mut [u8]| {
            share(output.chunks_mut(shape[2] * channels).enumerate(), |(index, row)| {
                // A pixel of zeros at each end lets whole rows be compared at once.
                let mut tallest = vec![0; row_bytes + 2 * channels];
                for y in around(index % shape[1], height) {
                    raise(&mut tallest[channels..], &input[(index / shape[1] * height + y) * row_bytes..][..row_bytes]);
                }
                let mut widest = tallest[..row_bytes].to_vec();
                [1, 2].iter().for_each(|pixels| raise(&mut widest, &tallest[pixels * channels..]));
                for (pixel, pair) in row.chunks_mut(channels).zip(widest.chunks(2 * channels)) {
                    pixel.copy_from_slice(&pair[..channels]);
                }
            });
        })
    }
}

fn raise(highest: &mut [u8], levels: &[u8]) {
    highest.iter_mut().zip(levels).for_each(|(highest, &level)| *highest = level.max(*highest));
}
