//! Attention in one operator, 16 queries at a time, so that the scores never leave the cache.

use tract_core::internal::tract_ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, Axis, s};
use tract_core::internal::*;

use super::{LEAST_SHARED_MULTIPLICATIONS, Operator, elements, filled};
use crate::engine::kernels::{Kernel, vectorized};
use crate::engine::threads::share;
use crate::engine::vector::{LANES, Lanes, dot, exp, higher, highest, sum_of};

/// A float multiplication takes about as long as this many integer ones.
const FLOAT_COST: usize = 16;

/// Takes queries, keys, values and perhaps a bias, shaped as `Attention` says.
pub struct FusedAttention {
    pub heads: usize,
    pub scale: f32,
}

/// One head's columns of a matrix.
#[derive(Clone, Copy)]
struct Columns<'a> {
    from_first: &'a [f32],
    stride: usize,
    width: usize,
}

impl<'a> Columns<'a> {
    #[inline(always)]
    fn row(self, index: usize) -> &'a [f32] {
        &self.from_first[index * self.stride..][..self.width]
    }
}

struct Head<'a> {
    queries: Columns<'a>,
    keys: Columns<'a>,
    values: Columns<'a>,
    key_count: usize,
    /// Whether each query has keys and values of its own, one set after another.
    own_keys: bool,
    bias: Option<ArrayView2<'a, f32>>,
    scale: f32,
}

impl Operator for FusedAttention {
    fn name(&self) -> &'static str {
        "FusedAttention"
    }

    fn output_fact(&self, queries: &TypedFact) -> TypedFact {
        f32::fact([queries.shape[0].clone(), self.heads.into(), queries.shape[1].clone() / self.heads])
    }

    fn run(&self, inputs: TVec<TValue>) -> TractResult<Tensor> {
        let (queries, keys, values) = (elements(&inputs[0])?, elements(&inputs[1])?, elements(&inputs[2])?);
        let ([_, rows, width], [key_sets, key_count, key_width]) = (three_axes(&inputs[0])?, three_axes(&inputs[1])?);
        let bias =
            inputs.get(3).map(|bias| TractResult::Ok(ArrayView3::from_shape(three_axes(bias)?, elements(bias)?)?));
        let bias = bias.transpose()?;
        let bias = bias.as_ref().map(|b| b.broadcast((self.heads, rows, key_count)).context("a misshapen bias"));
        let (bias, head_width) = (bias.transpose()?, width / self.heads);
        let attend = |(head, output): (usize, ArrayViewMut2<f32>)| {
            let columns = |all, head: usize, stride| {
                let all: &[f32] = all;
                Columns { from_first: &all[head * head_width..], stride, width: head_width }
            };
            let [keys, values] = [keys, values].map(|all| columns(all, head / (width / key_width), key_width));
            let (queries, bias) = (columns(queries, head, width), bias.as_ref().map(|b| b.slice(s![head, .., ..])));
            Head { queries, keys, values, key_count, own_keys: key_sets > 1, bias, scale: self.scale }.attend(output);
        };
        filled(&[rows, self.heads, head_width], |output: &mut [f32]| {
            let mut output = ArrayViewMut2::from_shape((rows, width), output).expect("as many as the queries");
            let heads = output.axis_chunks_iter_mut(Axis(1), head_width).enumerate();
            match FLOAT_COST * rows.max(LANES) * key_count * width >= LEAST_SHARED_MULTIPLICATIONS {
                true => share(heads, attend),
                false => heads.for_each(attend),
            }
        })
    }
}

impl Head<'_> {
    fn attend(&self, output: ArrayViewMut2<f32>) {
        vectorized(
            #[inline(always)]
            || match (self.own_keys || output.nrows() == 1, Kernel::chosen().has_wide_vectors()) {
                (true, _) => self.one_at_a_time(output),
                (false, true) => self.a_query_in_each_lane::<8>(output),
                (false, false) => self.a_query_in_each_lane::<4>(output),
            },
        );
    }

    #[inline(always)]
    fn one_at_a_time(&self, mut output: ArrayViewMut2<f32>) {
        let mut scores = vec![0.0; self.key_count];
        for row in 0..output.nrows() {
            let first = if self.own_keys { row * self.key_count } else { 0 };
            for (key, score) in scores.iter_mut().enumerate() {
                let bias = self.bias.map_or(0.0, |bias| bias[[row, key]]);
                *score = self.scale * dot(self.queries.row(row), self.keys.row(first + key)) + bias;
            }
            let top = highest(&scores);
            for score in &mut scores {
                *score = exp(*score - top);
            }
            let share_of_one = sum_of(&scores, |score| score).recip();
            let found = output.row_mut(row).into_slice().expect("rows are contiguous");
            for (key, score) in scores.iter().enumerate() {
                for (sum, value) in found.iter_mut().zip(self.values.row(first + key)) {
                    *sum = value.mul_add(score * share_of_one, *sum);
                }
            }
        }
    }

    /// Keys and values are read where they lie, and the softmax never sums across a vector. `TILE` sums are kept in
    /// registers.
    #[inline(always)]
    fn a_query_in_each_lane<const TILE: usize>(&self, mut output: ArrayViewMut2<f32>) {
        let width = self.queries.width;
        let [mut queries, mut found, mut scores] =
            [width, width, self.key_count].map(|count| vec![[0.0; LANES]; count]);
        for first in (0..output.nrows()).step_by(LANES) {
            let rows = first..output.nrows().min(first + LANES);
            for (lane, row) in rows.clone().enumerate() {
                queries.iter_mut().zip(self.queries.row(row)).for_each(|(lanes, x)| lanes[lane] = x * self.scale);
            }
            let whole = self.key_count / TILE * TILE;
            for key in (0..whole).step_by(TILE) {
                scores[key..key + TILE].copy_from_slice(&self.score::<TILE>(&queries, key));
            }
            for (key, scores) in scores.iter_mut().enumerate().skip(whole) {
                [*scores] = self.score(&queries, key);
            }
            for (lane, bias) in self.bias.iter().flat_map(|bias| rows.clone().map(|row| bias.row(row))).enumerate() {
                scores.iter_mut().zip(bias).for_each(|(lanes, bias)| lanes[lane] += bias);
            }
            let totals = exponentiate(&mut scores);
            let whole = width / TILE * TILE;
            for column in (0..whole).step_by(TILE) {
                found[column..column + TILE].copy_from_slice(&self.mix::<TILE>(&scores, column));
            }
            for (column, found) in found.iter_mut().enumerate().skip(whole) {
                [*found] = self.mix(&scores, column);
            }
            for (lane, row) in rows.enumerate() {
                let (row, share_of_one) = (output.row_mut(row).into_slice(), totals[lane].recip());
                row.expect("rows are contiguous").iter_mut().zip(&found).for_each(|(y, x)| *y = x[lane] * share_of_one);
            }
        }
    }

    #[inline(always)]
    fn score<const KEYS: usize>(&self, queries: &[Lanes], first: usize) -> [Lanes; KEYS] {
        let (mut keys, mut sums) = ([&[][..]; KEYS], [[0.0; LANES]; KEYS]);
        for (index, key) in keys.iter_mut().enumerate() {
            *key = &self.keys.row(first + index)[..queries.len()];
        }
        for (depth, lanes) in queries.iter().enumerate() {
            add_scaled(
                &mut sums,
                lanes,
                #[inline(always)]
                |index| keys[index][depth],
            );
        }
        sums
    }

    #[inline(always)]
    fn mix<const COLUMNS: usize>(&self, shares: &[Lanes], first: usize) -> [Lanes; COLUMNS] {
        let mut sums = [[0.0; LANES]; COLUMNS];
        for (key, lanes) in shares.iter().enumerate() {
            let values = &self.values.row(key)[first..][..COLUMNS];
            add_scaled(
                &mut sums,
                lanes,
                #[inline(always)]
                |index| values[index],
            );
        }
        sums
    }
}

/// Adds `lanes` to each of `sums`, times that one's factor.
#[inline(always)]
fn add_scaled<const TILE: usize>(sums: &mut [Lanes; TILE], lanes: &Lanes, factor_of: impl Fn(usize) -> f32) {
    // Given a loop over the tile, the compiler vectorizes that one, with gathers, and it is many times slower.
    macro_rules! for_each {
        ($($index:literal)*) => {$(
            if let Some(sums) = sums.get_mut($index) {
                let factor = factor_of($index);
                for lane in 0..LANES {
                    sums[lane] = lanes[lane].mul_add(factor, sums[lane]);
                }
            }
        )*};
    }
    const { assert!(TILE <= 8) };
    for_each!(0 1 2 3 4 5 6 7);
}

/// A softmax down each lane, but for dividing by the totals that it returns.
#[inline(always)]
fn exponentiate(scores: &mut [Lanes]) -> Lanes {
    let (mut tops, mut totals) = ([f32::NEG_INFINITY; LANES], [0.0; LANES]);
    for lanes in &*scores {
        for lane in 0..LANES {
            tops[lane] = higher(tops[lane], lanes[lane]);
        }
    }
    for lanes in scores {
        for lane in 0..LANES {
            lanes[lane] = exp(lanes[lane] - tops[lane]);
            totals[lane] += lanes[lane];
        }
    }
    totals
}

/// A matrix gains a first axis of one.
fn three_axes(tensor: &Tensor) -> TractResult<[usize; 3]> {
    match *tensor.shape() {
        [rows, columns] => Ok([1, rows, columns]),
        [sets, rows, columns] => Ok([sets, rows, columns]),
        _ => bail!("attention takes two or three axes"),
    }
}
