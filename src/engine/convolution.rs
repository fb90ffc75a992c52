//! The builder's layers for `[time, height, width, channel]` maps.

use tract_core::internal::*;
use tract_core::ops::cnn::{self, KernelFormat, PaddingSpec, PoolSpec};
use tract_core::ops::{cast, nn::DataFormat};

use super::builder::Levels;
use super::operators::{MaxPool, QuantizePixels, QuantizedConv};
use super::{Builder, Precision, Wire};

pub const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
pub const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];
/// Spans the normalized range of all three colours, -2.12 to 2.64.
const PIXEL_LEVELS: Levels = Levels { step: 0.0375, zero: 57 };

/// A convolution with odd kernel extents, padded by half of each. Axes are time, height and width.
#[derive(Clone, Copy, Debug)]
pub struct Conv {
    pub outputs: usize,
    pub kernel: [usize; 3],
    pub stride: [usize; 3],
}

impl Conv {
    /// A square kernel over `taps` frames, strided in space only.
    pub fn spatial(outputs: usize, taps: usize, side: usize, stride: usize) -> Self {
        Self { outputs, kernel: [taps, side, side], stride: [1, stride, stride] }
    }
}

/// A residual block. The temporal kernel is on its first convolution.
#[derive(Clone, Copy)]
pub struct Block {
    pub width: usize,
    pub stride: usize,
    pub taps: usize,
    pub bottleneck: bool,
}

impl Builder<'_> {
    /// An input of `[time, height, width, 3]` RGB bytes, normalized as for ImageNet.
    pub fn pixels(&mut self, [frames, height, width]: [TDim; 3]) -> TractResult<Wire> {
        let bytes = self.declare_input(u8::fact([frames, height, width, 3.into()]))?;
        let gains = IMAGENET_STD.map(|std| 1.0 / (255.0 * std));
        let offsets = [0, 1, 2].map(|channel| -IMAGENET_MEAN[channel] / IMAGENET_STD[channel]);
        if self.precision == Precision::Int8 {
            let op = QuantizePixels::new(PIXEL_LEVELS, |channel, byte| byte * gains[channel] + offsets[channel]);
            return self.fused(op, &[bytes], Some(PIXEL_LEVELS));
        }
        let (gains, offsets) = (self.constant(&[3], &gains)?, self.constant(&[3], &offsets)?);
        let x = self.op(cast::cast(DatumType::F32), &[bytes])?;
        let x = self.mul(x, gains)?;
        self.add(x, offsets)
    }

    /// A convolution and its bias, with no ReLU.
    pub fn conv(&mut self, name: &str, x: Wire, shape: Conv) -> TractResult<Wire> {
        self.convolve(name, x, shape, None, None)
    }

    /// A convolution, its bias and any `residual`, then a ReLU.
    pub fn conv_relu(&mut self, name: &str, x: Wire, shape: Conv, residual: Option<Wire>) -> TractResult<Wire> {
        let step = self.weights.floats(&format!("{name}.output_scale"), &[1])?[0];
        self.convolve(name, x, shape, residual, Some(Levels { step, zero: 0 }))
    }

    /// ResNet's stem: a 7x7 convolution over `taps` frames and a max-pool, each with stride 2.
    pub fn stem(&mut self, name: &str, x: Wire, width: usize, taps: usize) -> TractResult<Wire> {
        let x = self.conv_relu(name, x, Conv::spatial(width, taps, 7, 2), None)?;
        if self.precision == Precision::Int8 {
            return self.fused(MaxPool, &[x], x.levels);
        }
        self.op(cnn::MaxPool::new(pool_spec(Conv::spatial(width, 1, 3, 2), width), None), &[x])
    }

    /// `count` blocks, of which only the first is strided.
    pub fn stage(&mut self, name: &str, x: Wire, count: usize, first: Block) -> TractResult<Wire> {
        (0..count).try_fold(x, |x, index| {
            self.block(&format!("{name}.{index}"), x, if index == 0 { first } else { Block { stride: 1, ..first } })
        })
    }

    /// Frames 0, `step`, 2 `step` and so on.
    pub fn every_nth_frame(&mut self, x: Wire, step: usize) -> TractResult<Wire> {
        let op = tract_core::ops::Downsample::new(0, step.try_into()?, 0);
        Ok(Wire { levels: x.levels, ..self.op(op, &[x])? })
    }

    fn block(&mut self, name: &str, x: Wire, Block { width, stride, taps, bottleneck }: Block) -> TractResult<Wire> {
        let conv = Conv::spatial;
        let (inner, last) = match bottleneck {
            true => (vec![conv(width, taps, 1, 1), conv(width, 1, 3, stride)], conv(4 * width, 1, 1, 1)),
            false => (vec![conv(width, taps, 3, stride)], conv(width, 1, 3, 1)),
        };
        let mut y = x;
        for (index, &shape) in inner.iter().enumerate() {
            y = self.conv_relu(&format!("{name}.conv{}", index + 1), y, shape, None)?;
        }
        let shortcut = match stride > 1 || self.width(x)? != last.outputs {
            true => self.conv(&format!("{name}.downsample"), x, conv(last.outputs, 1, 1, stride))?,
            false => x,
        };
        self.conv_relu(&format!("{name}.conv{}", inner.len() + 1), y, last, Some(shortcut))
    }

    fn convolve(
        &mut self,
        name: &str,
        x: Wire,
        shape: Conv,
        residual: Option<Wire>,
        relu_levels: Option<Levels>,
    ) -> TractResult<Wire> {
        let (Conv { outputs, kernel: [taps, height, width], .. }, inputs) = (shape, self.width(x)?);
        let matrix = self.weights.matrix(&format!("{name}.weight"), &[outputs, taps, height, width, inputs])?;
        let biases = self.weights.floats(&format!("{name}.bias"), &[outputs])?;
        if let Some(levels) = x.levels {
            let op = QuantizedConv::new(shape, &matrix, &biases, levels, residual.and_then(|r| r.levels), relu_levels);
            return self.fused(op, &[x].into_iter().chain(residual).collect::<Vec<_>>(), relu_levels);
        }
        let spec = pool_spec(shape, inputs);
        let kernel = self.constant(&[&[outputs], &spec.kernel_shape[..], &[inputs]].concat(), &matrix.dequantize())?;
        let biases = self.constant(&[outputs], &biases)?;
        let y = self.op(cnn::Conv::new(spec, KernelFormat::OHWI, 1, None), &[x, kernel, biases])?;
        let y = residual.map_or(Ok(y), |residual| self.add(y, residual))?;
        if relu_levels.is_some() { self.relu(y) } else { Ok(y) }
    }
}

/// A kernel that never looks across frames is 2D, with time as the batch: tract is faster at those.
fn pool_spec(shape: Conv, inputs: usize) -> PoolSpec {
    let per_frame = shape.kernel[0] == 1 && shape.stride[0] == 1;
    let (format, first_axis) = if per_frame { (DataFormat::NHWC, 1) } else { (DataFormat::HWC, 0) };
    let (kernel, strides) = (&shape.kernel[first_axis..], &shape.stride[first_axis..]);
    let margins: TVec<_> = kernel.iter().map(|taps| taps / 2).collect();
    let padding = PaddingSpec::Explicit(margins.clone(), margins);
    PoolSpec::new(format, kernel.into(), padding, None, Some(strides.into()), inputs, shape.outputs)
}
