//! The builder's layers for `[rows, width]` sequences.

use tract_core::internal::*;
use tract_core::ops::array::{Gather, Slice};
use tract_core::ops::nn::{self, LayerNorm, Reduce, Reducer, RmsNorm, Softmax, SoftmaxKind};
use tract_core::ops::{cast, math};

use super::operators::{FusedAttention, FusedNorm, QuantizedLinear};
use super::{Builder, Precision, Wire};

const PYTORCH_EPSILON: f32 = 1e-5;

#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    Relu,
    /// The tanh approximation.
    Gelu,
    Silu,
}

/// Keys and values are `[keys, width]`, or `[rows, keys, width]` when each row has its own, as in a cache.
/// If they are narrower than the queries, neighbouring heads share them.
#[derive(Clone, Copy)]
pub struct Attention {
    pub queries: Wire,
    pub keys: Wire,
    pub values: Wire,
    pub heads: usize,
    /// Whether scores are divided by the root of a head's width.
    pub scaled: bool,
    /// `[heads or 1, rows or 1, keys]`, added to the scores.
    pub bias: Option<Wire>,
}

impl Builder<'_> {
    /// Adds `name.bias` if the model has one.
    pub fn linear(&mut self, name: &str, x: Wire, outputs: usize) -> TractResult<Wire> {
        self.project(name, x, outputs, false)
    }

    pub fn activated_linear(
        &mut self,
        name: &str,
        x: Wire,
        outputs: usize,
        activation: Activation,
    ) -> TractResult<Wire> {
        let y = self.project(name, x, outputs, matches!(activation, Activation::Relu))?;
        match activation {
            Activation::Relu => Ok(y),
            Activation::Silu => self.op(nn::silu::silu(), &[y]),
            Activation::Gelu => self.op(nn::gelu_approximate::gelu_approximate(false), &[y]),
        }
    }

    fn project(&mut self, name: &str, x: Wire, outputs: usize, relu: bool) -> TractResult<Wire> {
        let (shape, bias_name) = ([outputs, self.width(x)?], format!("{name}.bias"));
        let matrix = self.weights.matrix(&format!("{name}.weight"), &shape)?;
        let has_bias = self.weights.contains(&bias_name);
        let biases = if has_bias { self.weights.floats(&bias_name, &[outputs])? } else { vec![0.0; outputs] };
        if self.precision == Precision::Int8 {
            return self.fused(QuantizedLinear::new(&matrix, biases, self.linear_passes, relu), &[x], None);
        }
        let (weights, biases) = (self.constant(&shape, &matrix.dequantize())?, self.constant(&[outputs], &biases)?);
        let y = self.einsum("ri,oi->ro", x, weights)?;
        let y = self.add(y, biases)?;
        if relu { self.relu(y) } else { Ok(y) }
    }

    /// `name.fc1`, the activation, and `name.fc2` back to the width of `x`.
    pub fn feed_forward(&mut self, name: &str, x: Wire, hidden: usize, activation: Activation) -> TractResult<Wire> {
        let y = self.activated_linear(&format!("{name}.fc1"), x, hidden, activation)?;
        self.linear(&format!("{name}.fc2"), y, self.width(x)?)
    }

    pub fn layer_norm(&mut self, name: &str, x: Wire) -> TractResult<Wire> {
        self.layer_norm_with(name, x, PYTORCH_EPSILON)
    }

    pub fn layer_norm_with(&mut self, name: &str, x: Wire, epsilon: f32) -> TractResult<Wire> {
        if self.precision == Precision::Int8 {
            return self.fused_norm(name, &[x], epsilon, true);
        }
        let shape = [self.width(x)?];
        let gains = self.parameter(&format!("{name}.weight"), &shape)?;
        let biases = self.parameter(&format!("{name}.bias"), &shape)?;
        self.op(LayerNorm { axis: self.shape(x)?.len() - 1, eps: rctensor0(epsilon) }, &[x, gains, biases])
    }

    /// A post-norm residual: the layer norm of `x + change`.
    pub fn add_and_norm(&mut self, name: &str, x: Wire, change: Wire) -> TractResult<Wire> {
        if self.precision == Precision::Int8 {
            return self.fused_norm(name, &[x, change], PYTORCH_EPSILON, true);
        }
        let sum = self.add(x, change)?;
        self.layer_norm(name, sum)
    }

    pub fn rms_norm(&mut self, name: &str, x: Wire, epsilon: f32) -> TractResult<Wire> {
        if self.precision == Precision::Int8 {
            return self.fused_norm(name, &[x], epsilon, false);
        }
        let gains = self.parameter(&format!("{name}.weight"), &[self.width(x)?])?;
        let normed = self.op(RmsNorm { axis: 1, eps: rctensor0(epsilon) }, &[x])?;
        self.mul(normed, gains)
    }

    fn fused_norm(&mut self, name: &str, terms: &[Wire], epsilon: f32, centres: bool) -> TractResult<Wire> {
        let width = self.width(terms[0])?;
        let part = |part: &str| self.weights.floats(&format!("{name}.{part}"), &[width]);
        let (gains, biases) = (part("weight")?, if centres { part("bias")? } else { vec![0.0; width] });
        self.fused(FusedNorm { gains, biases, epsilon, centres }, terms, None)
    }

    /// Each head's output, as `[rows, heads, head width]`.
    pub fn attend(&mut self, attention: Attention) -> TractResult<Wire> {
        let Attention { queries, keys, values, heads, scaled, bias } = attention;
        let (width, key_width) = (self.width(queries)?, self.width(keys)?);
        let head_width =
            width.checked_div(heads).filter(|head| head * heads == width && key_width.is_multiple_of(*head));
        let head_width =
            head_width.filter(|_| width.is_multiple_of(key_width)).context("its heads do not divide its width")?;
        let scale = if scaled { (head_width as f32).sqrt().recip() } else { 1.0 };
        if self.precision == Precision::Int8 {
            let inputs: Vec<_> = [queries, keys, values].into_iter().chain(bias).collect();
            return self.fused(FusedAttention { heads, scale }, &inputs, None);
        }
        // Axes: row, key, group of heads that share keys, head within the group, and depth.
        let (key_axis, group_heads) = (self.shape(keys)?.len() - 1, width / key_width);
        let key_axes = if key_axis == 2 { "rkgd" } else { "kgd" };
        let (keys, values) =
            (self.split_axis(keys, key_axis, head_width)?, self.split_axis(values, key_axis, head_width)?);
        let scale = self.constant(&[], &[scale])?;
        let queries = self.mul(queries, scale)?;
        let queries = self.split_axis(queries, 1, head_width)?;
        let queries = self.split_axis(queries, 1, group_heads)?;
        let scores = self.einsum(&format!("rghd,{key_axes}->ghrk"), queries, keys)?;
        let scores = self.merge_axes(scores, 0, 2)?;
        let scores = bias.map_or(Ok(scores), |bias| self.add(scores, bias))?;
        let shares = self.op(Softmax::new(tvec![2], None, SoftmaxKind::Softmax), &[scores])?;
        let shares = self.split_axis(shares, 0, group_heads)?;
        let found = self.einsum(&format!("ghrk,{key_axes}->rghd"), shares, values)?;
        self.merge_axes(found, 1, 2)
    }

    /// Rotary positions: each head becomes `head * cosines + (its halves swapped) * sines`, from `[rows, 1, head]`.
    pub fn rotate(&mut self, x: Wire, [cosines, sines]: [Wire; 2]) -> TractResult<Wire> {
        let head_width = self.width(cosines)?;
        let heads = self.split_axis(x, 1, head_width)?;
        let second = self.op(Slice::new(2, head_width / 2, head_width), &[heads])?;
        let first = self.op(Slice::new(2, 0, head_width / 2), &[heads])?;
        let swapped = self.concat(2, &[second, first])?;
        let (straight, crossed) = (self.mul(heads, cosines)?, self.mul(swapped, sines)?);
        let turned = self.add(straight, crossed)?;
        self.merge_axes(turned, 1, 2)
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

    /// For each `[row, head]` of `x`, the index of the `keys` row with the largest dot product.
    pub fn nearest(&mut self, x: Wire, keys: Wire) -> TractResult<Wire> {
        let similarities = self.einsum("rhd,kd->rhk", x, keys)?;
        let nearest = match self.precision {
            Precision::Int8 => self.op(Reduce { axes: tvec![2], reducer: Reducer::ArgMax(false) }, &[similarities])?,
            _ => self.index_of_highest(similarities)?,
        };
        self.op(AxisOp::Rm(2), &[nearest])
    }

    /// tract-cuda has no argmax. Each index, negated, loses its distance from the highest many times over.
    fn index_of_highest(&mut self, x: Wire) -> TractResult<Wire> {
        let (count, highest) = (self.width(x)?, || Reduce { axes: tvec![2], reducer: Reducer::Max });
        let negated = self.constant(&[count], &Vec::from_iter((0..count).map(|index| -(index as f32))))?;
        let (huge, minus_one) = (self.constant(&[], &[1e20])?, self.constant(&[], &[-1.0])?);
        let top = self.op(highest(), &[x])?;
        let distances = self.broadcast(math::sub(), x, top)?;
        let losses = self.mul(distances, huge)?;
        let marked = self.add(losses, negated)?;
        let winner = self.op(highest(), &[marked])?;
        let index = self.mul(winner, minus_one)?;
        self.op(cast::cast(DatumType::I64), &[index])
    }

    pub fn look_up(&mut self, table: Wire, indices: Wire) -> TractResult<Wire> {
        self.op(Gather::new(0), &[table, indices])
    }
}
