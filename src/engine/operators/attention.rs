//! Attention in one operator, a block of queries at a time, so that the scores never leave the cache.

use rayon::prelude::*;
use tract_core::internal::tract_ndarray::linalg::general_mat_mul;
use tract_core::internal::tract_ndarray::{Array2, ArrayView2, ArrayView3, s};
use tract_core::internal::*;
use tract_linalg::routines::Func;

use super::{LEAST_SHARED_MULTIPLICATIONS, Operator, elements, filled};

const MOST_BLOCK_ROWS: usize = 128;

/// Takes queries, keys, values and perhaps a bias, shaped as `Attention` says.
pub struct FusedAttention {
    pub heads: usize,
    pub scale: f32,
}

impl Operator for FusedAttention {
    fn name(&self) -> &'static str {
        "FusedAttention"
    }

    fn output_fact(&self, queries: &TypedFact) -> TypedFact {
        f32::fact([queries.shape[0].clone(), self.heads.into(), queries.shape[1].clone() / self.heads])
    }

    fn run(&self, inputs: &[TValue]) -> TractResult<Tensor> {
        let (queries, keys, values) = (three_axes(&inputs[0])?, three_axes(&inputs[1])?, three_axes(&inputs[2])?);
        let bias = inputs.get(3).map(|bias| three_axes(bias)).transpose()?;
        let ((_, rows, width), (key_sets, key_count, key_width)) = (queries.dim(), keys.dim());
        let bias = bias
            .as_ref()
            .map(|b| b.broadcast((self.heads, rows, key_count)).context("a misshapen bias"))
            .transpose()?;
        let (head_width, heads_per_key) = (width / self.heads, width / key_width);
        let columns = |head: usize| head * head_width..(head + 1) * head_width;
        let block_rows = if key_sets > 1 { 1 } else { MOST_BLOCK_ROWS };

        let attend = |task: usize| -> TractResult<Array2<f32>> {
            let (first, head) = (task / self.heads * block_rows, task % self.heads);
            let (block, set) = (first..rows.min(first + block_rows), first.min(key_sets - 1));
            let mut scores = Array2::zeros((block.len(), key_count));
            bias.iter().for_each(|bias| scores.assign(&bias.slice(s![head, block.clone(), ..])));
            let part = s![set, .., columns(head / heads_per_key)];
            self.mix(queries.slice(s![0, block, columns(head)]), keys.slice(part), values.slice(part), scores)
        };
        let tasks = 0..rows.div_ceil(block_rows) * self.heads;
        let blocks: Vec<_> = match rows * key_count * width >= LEAST_SHARED_MULTIPLICATIONS {
            true => tasks.into_par_iter().map(attend).collect::<TractResult<_>>()?,
            false => tasks.map(attend).collect::<TractResult<_>>()?,
        };
        filled(&[rows, self.heads, head_width], |output: &mut [f32]| {
            for (index, target) in output.chunks_mut(head_width).enumerate() {
                let (row, head) = (index / self.heads, index % self.heads);
                let found = blocks[row / block_rows * self.heads + head].row(row % block_rows);
                target.copy_from_slice(found.as_slice().expect("rows are contiguous"));
            }
        })
    }
}

impl FusedAttention {
    /// One head on one block. `scores` starts as the bias.
    fn mix(
        &self,
        queries: ArrayView2<f32>,
        keys: ArrayView2<f32>,
        values: ArrayView2<f32>,
        mut scores: Array2<f32>,
    ) -> TractResult<Array2<f32>> {
        // A matrix product first repacks its operands, which one row does not repay.
        let single = queries.nrows() == 1;
        if single {
            scores.iter_mut().zip(keys.rows()).for_each(|(score, key)| *score += self.scale * key.dot(&queries.row(0)));
        } else {
            general_mat_mul(self.scale, &queries, &keys.t(), 1.0, &mut scores);
        }
        let (highest, exponentiate) = (Func::ReduceMax.reduce_f32()?, Func::Softmax2.map_reduce_f32()?);
        for row in scores.as_slice_mut().expect("made contiguous").chunks_mut(keys.nrows()) {
            exponentiate.run_with_params(row, highest.run(row)?)?;
        }
        let mut found = Array2::zeros(queries.dim());
        if single {
            scores.iter().zip(values.rows()).for_each(|(&share, value)| found.row_mut(0).scaled_add(share, &value));
        } else {
            general_mat_mul(1.0, &scores, &values, 0.0, &mut found);
        }
        // tract's own sum adds in an order that depends on the row's address, which would make runs differ.
        found.rows_mut().into_iter().zip(scores.rows()).for_each(|(mut row, shares)| row *= shares.sum().recip());
        Ok(found)
    }
}

/// A matrix gains a first axis of one.
fn three_axes(tensor: &Tensor) -> TractResult<ArrayView3<'_, f32>> {
    let shape = match *tensor.shape() {
        [rows, columns] => [1, rows, columns],
        [sets, rows, columns] => [sets, rows, columns],
        _ => bail!("attention takes two or three axes"),
    };
    Ok(ArrayView3::from_shape(shape, elements(tensor)?)?)
}
