//! An integer matrix product, cut into pieces that suit the caches and the threads.

use std::ops::Range;

use tract_core::internal::tract_ndarray::{ArrayViewMut2, Axis};

use super::{LEAST_SHARED_MULTIPLICATIONS, TASKS_PER_THREAD};
use crate::engine::kernels::{BLOCK_OUTPUTS, Kernel, PackedWeights, Windows, prefetch, vectorized};
use crate::engine::threads::share;

/// Few enough rows that their sums stay in the nearest cache. A multiple of every tile's rows.
const RUN_ROWS: usize = 48;
/// One row takes as long as this many, because the time goes on reading the weights.
const LEAST_COSTED_ROWS: usize = 8;

/// Multiplies every window by `weights`, and has `store(row, columns, sums, output)` finish each run of sums while
/// it is still in cache. `store` must be inlined to be vectorized. `expect(row, columns)` comes before the sums are
/// made, to prefetch what `store` will read.
pub fn multiply<T: Send>(
    windows: Windows,
    weights: &PackedWeights,
    output: &mut [T],
    expect: impl Fn(usize, Range<usize>) + Sync,
    store: impl Fn(usize, Range<usize>, &[i32], &mut [T]) + Sync,
) {
    let (rows, width, kernel) = (windows.starts.len(), weights.outputs(), Kernel::chosen());
    let shared = rows.max(LEAST_COSTED_ROWS) * weights.size() >= LEAST_SHARED_MULTIPLICATIONS;
    let tasks = if shared { TASKS_PER_THREAD * rayon::current_num_threads() } else { 1 };
    let (runs, blocks) = (rows.div_ceil(RUN_ROWS), width.div_ceil(BLOCK_OUTPUTS));
    // Each thread reads all of the smaller operand and a share of the larger.
    let by_rows = rows > width;
    let (axis, step) = match by_rows {
        true => (Axis(0), runs.div_ceil(tasks) * RUN_ROWS),
        false => (Axis(1), blocks.div_ceil(tasks) * BLOCK_OUTPUTS),
    };
    let mut output = ArrayViewMut2::from_shape((rows, width), output).expect("a row of output for each window");
    share(output.axis_chunks_iter_mut(axis, step).enumerate(), |(task, mut part)| {
        let (top, left) = if by_rows { (task * step, 0) } else { (0, task * step) };
        let (height, right) = (part.nrows(), left + part.ncols());
        let (runs, blocks) = (height.div_ceil(RUN_ROWS), part.ncols().div_ceil(BLOCK_OUTPUTS));
        let mut sums = vec![[0; BLOCK_OUTPUTS]; RUN_ROWS.min(height)];
        for piece in 0..runs * blocks {
            let (run, block) = if by_rows { (piece / blocks, piece % blocks) } else { (piece % runs, piece / runs) };
            let (first_row, first_column) = (run * RUN_ROWS, left + block * BLOCK_OUTPUTS);
            let starts = &windows.starts[top + first_row..top + height.min(first_row + RUN_ROWS)];
            let (sums, columns) = (&mut sums[..starts.len()], first_column..right.min(first_column + BLOCK_OUTPUTS));
            for row in first_row..first_row + starts.len() {
                prefetch(
                    &part.row(row).to_slice().expect("rows are contiguous")[first_column - left..][..columns.len()],
                );
                expect(top + row, columns.clone());
            }
            kernel.multiply(Windows { starts, ..windows }, weights, first_column / BLOCK_OUTPUTS, sums);
            vectorized(
                #[inline(always)]
                || {
                    for (row, sums) in (first_row..).zip(&*sums) {
                        let output = part.row_mut(row).into_slice().expect("rows are contiguous");
                        let output = &mut output[first_column - left..];
                        // A length that the compiler knows makes whole blocks straight-line code.
                        match columns.len() {
                            BLOCK_OUTPUTS => {
                                let columns = first_column..first_column + BLOCK_OUTPUTS;
                                store(top + row, columns, sums, &mut output[..BLOCK_OUTPUTS]);
                            }
                            count => store(top + row, columns.clone(), &sums[..count], &mut output[..count]),
                        }
                    }
                },
            );
        }
    });
}
