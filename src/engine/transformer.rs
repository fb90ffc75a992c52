//! The builder's layers for `[rows, width]` sequences.

use tract_core::internal::*;
use tract_core::ops::array::Gather;
use tract_core::ops::nn::{self, LayerNorm, Reduce, Reducer, RmsNorm, Softmax, SoftmaxKind};

use super::operators::QuantizedLinear;
use super::{Builder, Precision, Wire};

#[derive(Clone, Copy)]
pub enum Activation {
    Relu,
    /// The tanh approximation.
    Gelu,
}

/// Keys and values are `[keys, width]`, or `[rows, keys, width]` when each row has its own, as in a cache.
#[derive(Clone, Copy)]
pub struct Attention {
    pub queries: Wire,
    pub keys: Wire,
    pub values: Wire,
    pub heads: usize,
    /// Whether scores are divided by the root of a head's width.
    pub scaled: bool,
    /// `[heads, rows or 1, keys]`, added to the scores.
    pub bias: Option<Wire>,
}

impl Builder<'_> {
    /// Adds `name.bias` if the model has one.
    pub fn linear(&mut self, name: &str, x: Wire, outputs: usize) -> TractResult<Wire> {
        let (shape, bias_name) = ([outputs, self.width(x)?], format!("{name}.bias"));
        let matrix = self.weights.matrix(&format!("{name}.weight"), &shape)?;
        let has_bias = self.weights.contains(&bias_name);
        let biases = if has_bias { self.weights.floats(&bias_name, &[outputs])? } else { vec![0.0; outputs] };
        if self.precision == Precision::Int8 {
            return self.fused(QuantizedLinear::new(&matrix, biases), &[x], None);
        }
        let (weights, biases) = (self.constant(&shape, &matrix.dequantize())?, self.constant(&[outputs], &biases)?);
        let y = self.einsum("ri,oi->ro", x, weights)?;
        self.add(y, biases)
    }

    pub fn activate(&mut self, x: Wire, activation: Activation) -> TractResult<Wire> {
        match activation {
            Activation::Relu => self.relu(x),
            Activation::Gelu => self.op(nn::gelu_approximate::gelu_approximate(false), &[x]),
        }
    }

    /// `name.fc1`, the activation, and `name.fc2` back to the width of `x`.
    pub fn feed_forward(&mut self, name: &str, x: Wire, hidden: usize, activation: Activation) -> TractResult<Wire> {
        let y = self.linear(&format!("{name}.fc1"), x, hidden)?;
        let y = self.activate(y, activation)?;
        self.linear(&format!("{name}.fc2"), y, self.width(x)?)
    }

    pub fn layer_norm(&mut self, name: &str, x: Wire) -> TractResult<Wire> {
        let shape = [self.width(x)?];
        let gains = self.parameter(&format!("{name}.weight"), &shape)?;
        let biases = self.parameter(&format!("{name}.bias"), &shape)?;
        self.op(LayerNorm { axis: self.shape(x)?.len() - 1, eps: rctensor0(1e-5f32) }, &[x, gains, biases])
    }

    /// A post-norm residual: the layer norm of `x + change`.
    pub fn add_and_norm(&mut self, name: &str, x: Wire, change: Wire) -> TractResult<Wire> {
        let sum = self.add(x, change)?;
        self.layer_norm(name, sum)
    }

    pub fn rms_norm(&mut self, name: &str, x: Wire) -> TractResult<Wire> {
        let gains = self.parameter(&format!("{name}.weight"), &[self.width(x)?])?;
        let normed = self.op(RmsNorm { axis: 1, eps: rctensor0(1e-6f32) }, &[x])?;
        self.mul(normed, gains)
    }

    /// Each head's output, as `[rows, heads, head width]`.
    pub fn attend(&mut self, attention: Attention) -> TractResult<Wire> {
        let Attention { queries, keys, values, heads, scaled, bias } = attention;
        let key_axes = if self.shape(keys)?.len() == 3 { "rkhd" } else { "khd" };
        let [queries, keys, values] = [queries, keys, values].map(|x| self.split_heads(x, heads));
        let mut queries = queries?;
        if scaled {
            let scale = self.constant(&[], &[(self.width(queries)? as f32).sqrt().recip()])?;
            queries = self.mul(queries, scale)?;
        }
        let scores = self.einsum(&format!("rhd,{key_axes}->hrk"), queries, keys?)?;
        let scores = bias.map_or(Ok(scores), |bias| self.add(scores, bias))?;
        let shares = self.op(Softmax::new(tvec![2], None, SoftmaxKind::Softmax), &[scores])?;
        self.einsum(&format!("hrk,{key_axes}->rhd"), shares, values?)
    }

    /// `name.k_proj` and `name.v_proj`.
    pub fn keys_and_values(&mut self, name: &str, keys: Wire, values: Wire) -> TractResult<[Wire; 2]> {
        let width = self.width(keys)?;
        Ok([
            self.linear(&format!("{name}.k_proj"), keys, width)?,
            self.linear(&format!("{name}.v_proj"), values, width)?,
        ])
    }

    /// Standard attention of `x` on keys and values that are already projected.
    pub fn multi_head(&mut self, name: &str, x: Wire, [keys, values]: [Wire; 2], heads: usize) -> TractResult<Wire> {
        let width = self.width(x)?;
        let queries = self.linear(&format!("{name}.q_proj"), x, width)?;
        let found = self.attend(Attention { queries, keys, values, heads, scaled: true, bias: None })?;
        let joined = self.merge_axes(found, 1, 2)?;
        self.linear(&format!("{name}.out_proj"), joined, width)
    }

    /// A float matrix of the model file, with each row scaled to length one.
    pub fn unit_rows(&mut self, name: &str, rows: usize, width: usize) -> TractResult<Wire> {
        let mut values = self.weights.floats(name, &[rows, width])?;
        for row in values.chunks_mut(width) {
            let length = row.iter().map(|x| x * x).sum::<f32>().sqrt().max(1e-12);
            row.iter_mut().for_each(|x| *x /= length);
        }
        self.constant(&[rows, width], &values)
    }

    /// For each `[row, head]` of `x`, the row of `entries` at the index of the `keys` row with the largest dot product.
    pub fn look_up_nearest(&mut self, x: Wire, keys: Wire, entries: Wire) -> TractResult<Wire> {
        let similarities = self.einsum("rhd,kd->rhk", x, keys)?;
        let nearest = self.op(Reduce { axes: tvec![2], reducer: Reducer::ArgMax(false) }, &[similarities])?;
        let nearest = self.op(AxisOp::Rm(2), &[nearest])?;
        self.op(Gather::new(0), &[entries, nearest])
    }

    fn split_heads(&mut self, x: Wire, heads: usize) -> TractResult<Wire> {
        let (axis, width) = (self.shape(x)?.len() - 1, self.width(x)?);
        ensure!(heads > 0 && width.is_multiple_of(heads), "{heads} heads do not divide a width of {width}");
        self.op(AxisOp::Reshape(axis, tvec![width.into()], tvec![heads.into(), (width / heads).into()]), &[x])
    }
}
