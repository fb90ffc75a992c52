//! The register-tile loop that all SIMD kernels share.

use super::{GROUP_INPUTS, Group, PANEL_OUTPUTS, Sums, Windows};

/// An instruction set's way to advance 16 sums.
pub(super) trait Lanes {
    /// Registers holding 16 `i32` sums in order, and nothing else.
    type Sums: Copy;

    /// Adds the dot products of four activations with each output's four weights.
    ///
    /// # Safety
    /// The CPU must have the instructions used.
    unsafe fn add_products(sums: Self::Sums, activations: u32, weights: &Group) -> Self::Sums;
}

/// Covers the block with tiles of `ROWS` by `PANELS`, and the remainder with smaller ones.
///
/// # Safety
/// The CPU must support `L`, and every window must lie within the input.
#[inline(always)]
pub(super) unsafe fn multiply<L: Lanes, const ROWS: usize, const PANELS: usize>(
    windows: Windows,
    panels: &[Group],
    groups_per_segment: usize,
    sums: &mut [Sums],
) {
    let panel_groups = windows.segments.len() * groups_per_segment;
    let mut panel = 0;
    while panel * panel_groups < panels.len() {
        let weights = &panels[panel * panel_groups..];
        let wide = weights.len() >= PANELS * panel_groups;
        let mut row = 0;
        while row < sums.len() {
            let (windows, sums) = (Windows { starts: &windows.starts[row..], ..windows }, &mut sums[row..]);
            // SAFETY: the caller's promises cover a subset of its windows.
            row += unsafe {
                match (sums.len() >= ROWS, wide) {
                    (true, true) => tile::<L, ROWS, PANELS>(windows, weights, groups_per_segment, panel, sums),
                    (true, false) => tile::<L, ROWS, 1>(windows, weights, groups_per_segment, panel, sums),
                    (false, true) => tile::<L, 1, PANELS>(windows, weights, groups_per_segment, panel, sums),
                    (false, false) => tile::<L, 1, 1>(windows, weights, groups_per_segment, panel, sums),
                }
            };
        }
        panel += if wide { PANELS } else { 1 };
    }
}

/// Returns the rows done. Safe under the same conditions as `multiply`.
#[inline(always)]
unsafe fn tile<L: Lanes, const ROWS: usize, const PANELS: usize>(
    windows: Windows,
    weights: &[Group],
    groups_per_segment: usize,
    first_panel: usize,
    sums: &mut [Sums],
) -> usize {
    const { assert!(size_of::<L::Sums>() == size_of::<[i32; PANEL_OUTPUTS]>()) };
    let panel_groups = windows.segments.len() * groups_per_segment;
    let (starts, weights) = (&windows.starts[..ROWS], &weights[..PANELS * panel_groups]);
    // SAFETY: integer vectors are valid when zeroed.
    let mut totals: [[L::Sums; PANELS]; ROWS] = unsafe { std::mem::zeroed() };
    for (index, segment) in windows.segments.iter().enumerate() {
        for group in 0..groups_per_segment {
            for (start, totals) in starts.iter().zip(&mut totals) {
                // SAFETY: bounds checks here would halve the speed. The caller vouches for the windows and the
                // CPU, and `weights` was cut to whole panels above.
                unsafe {
                    let activations = windows.input.as_ptr().add(start + segment + group * GROUP_INPUTS);
                    let activations = activations.cast::<u32>().read_unaligned();
                    for (panel, total) in totals.iter_mut().enumerate() {
                        let weights = weights.get_unchecked(panel * panel_groups + index * groups_per_segment + group);
                        *total = L::add_products(*total, activations, weights);
                    }
                }
            }
        }
    }
    for (totals, row) in totals.iter().zip(&mut sums[..ROWS]) {
        for (total, outputs) in totals.iter().zip(&mut row.as_chunks_mut::<PANEL_OUTPUTS>().0[first_panel..]) {
            // SAFETY: `L::Sums` is 16 `i32`s, as `Lanes` requires and the assertion above checks by size.
            *outputs = unsafe { std::mem::transmute_copy(total) };
        }
    }
    ROWS
}
