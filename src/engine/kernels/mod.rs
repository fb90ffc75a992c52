//! Integer dot products of 7-bit activations with 8-bit weights.
//!
//! Activations stay within 0..=127, so they read the same as signed or unsigned bytes and a pair of products fits
//! 16 bits. That lets every instruction set use one weight layout and give exactly the same sums.

#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod peak;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

pub const LARGEST_ACTIVATION: u8 = 127;
/// Inputs that one instruction multiplies and adds.
pub const GROUP_INPUTS: usize = 4;
const PANEL_OUTPUTS: usize = 16;
/// Outputs that one call computes.
pub const BLOCK_OUTPUTS: usize = 4 * PANEL_OUTPUTS;

/// The weights of 16 outputs for 4 inputs: one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Group([[i8; GROUP_INPUTS]; PANEL_OUTPUTS]);

impl Group {
    /// Whether the pairs of products of both groups can be added in 16 bits, whatever the activations.
    fn can_join(&self, next: &Self) -> bool {
        // The larger of the positive and the negative total is half of `reach`.
        let (mut totals, mut sizes) = ([0; size_of::<Self>()], [0; size_of::<Self>()]);
        for (index, (&a, &b)) in self.0.as_flattened().iter().zip(next.0.as_flattened()).enumerate() {
            (totals[index], sizes[index]) = (i16::from(a) + i16::from(b), i16::from(a).abs() + i16::from(b).abs());
        }
        let reach =
            |pair: usize| sizes[2 * pair] + sizes[2 * pair + 1] + (totals[2 * pair] + totals[2 * pair + 1]).abs();
        (0..size_of::<Self>() / 2).map(reach).fold(0, i16::max) / 2 <= i16::MAX / i16::from(LARGEST_ACTIVATION)
    }
}

/// Whole panels of a weight matrix.
#[derive(Clone, Copy)]
struct Panels<'a> {
    groups: &'a [Group],
    /// For each group, whether it can be joined with the next of its segment.
    joins: &'a [bool],
    groups_per_segment: usize,
}

/// A weight matrix as panels of 16 outputs, each a run of groups.
pub struct PackedWeights {
    groups: Vec<Group>,
    joins: Vec<bool>,
    outputs: usize,
    segments: usize,
    groups_per_segment: usize,
}

impl PackedWeights {
    /// Packs `[outputs, segments, inputs]` weights. Each segment is padded with zeros to whole groups.
    pub fn new(weights: &[i8], outputs: usize, segments: usize) -> Self {
        let segment_inputs = weights.len() / outputs / segments;
        let groups_per_segment = segment_inputs.div_ceil(GROUP_INPUTS);
        let panel_groups = segments * groups_per_segment;
        let mut groups = vec![Group(Default::default()); outputs.div_ceil(PANEL_OUTPUTS) * panel_groups];
        for (index, segment) in weights.chunks(segment_inputs).enumerate() {
            let (output, position) = (index / segments, index % segments);
            let target = &mut groups[output / PANEL_OUTPUTS * panel_groups + position * groups_per_segment..];
            let (whole, rest) = segment.as_chunks();
            for (group, inputs) in target.iter_mut().zip(whole) {
                group.0[output % PANEL_OUTPUTS] = *inputs;
            }
            if !rest.is_empty() {
                target[whole.len()].0[output % PANEL_OUTPUTS][..rest.len()].copy_from_slice(rest);
            }
        }
        let mut joins = vec![false; groups.len()];
        // Only AVX2 gains by it.
        if cfg!(target_arch = "x86_64") {
            for (joins, segment) in joins.chunks_mut(groups_per_segment).zip(groups.chunks(groups_per_segment)) {
                joins.iter_mut().zip(segment.windows(2)).for_each(|(joins, two)| *joins = two[0].can_join(&two[1]));
            }
        }
        Self { groups, joins, outputs, segments, groups_per_segment }
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Multiplications for one row of input, padding included.
    pub fn size(&self) -> usize {
        self.groups.len() * size_of::<Group>()
    }

    fn panels(&self, block: usize) -> Panels<'_> {
        let block_groups = BLOCK_OUTPUTS / PANEL_OUTPUTS * self.segments * self.groups_per_segment;
        let span = block * block_groups..self.groups.len().min((block + 1) * block_groups);
        let (groups, joins) = (&self.groups[span.clone()], &self.joins[span]);
        Panels { groups, joins, groups_per_segment: self.groups_per_segment }
    }
}

/// Rows of input read in place: row `r` is the bytes at `starts[r] + segments[s]`, for each segment in turn.
///
/// A segment is read to the end of its last group, so `input` needs up to three spare bytes.
#[derive(Clone, Copy)]
pub struct Windows<'a> {
    pub input: &'a [u8],
    pub starts: &'a [usize],
    pub segments: &'a [usize],
}

pub type Sums = [i32; BLOCK_OUTPUTS];

/// What the float code around a kernel may use.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
enum Vectors {
    Baseline,
    Avx2,
    Avx512,
}

static CHOSEN: OnceLock<Kernel> = OnceLock::new();

/// Runs `work` compiled for this CPU's widest vectors. That reaches only what is inlined into it, so mark the closure
/// and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    match Kernel::chosen().vectors {
        // SAFETY: a `Kernel` is made only after its CPU features were detected.
        #[cfg(target_arch = "x86_64")]
        Vectors::Avx512 => unsafe { x86::with_avx512(work) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Vectors::Avx2 => unsafe { x86::with_avx2(work) },
        _ => work(),
    }
}

/// Starts loading `values` into the cache, where that has been measured to help.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    for _line in values.chunks(size_of::<Group>() / size_of::<T>()) {
        // SAFETY: every x86-64 CPU has it, and it cannot fault.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line.as_ptr().cast());
        }
    }
}

/// One implementation that this CPU can run.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub name: &'static str,
    vectors: Vectors,
    /// Takes the windows, the panels of one block, and one `Sums` for each row.
    multiply: unsafe fn(Windows, Panels, &mut [Sums]),
}

impl Kernel {
    pub const REFERENCE: Self = Self { name: "scalar", vectors: Vectors::Baseline, multiply: reference };

    /// Fastest first; the reference is last.
    pub fn available() -> Vec<Self> {
        let mut kernels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        kernels.extend(x86::available());
        #[cfg(target_arch = "aarch64")]
        kernels.extend(aarch64::available());
        kernels.extend([Self::REFERENCE]);
        kernels
    }

    /// The fastest, unless `choose` came first.
    #[inline]
    pub fn chosen() -> Self {
        *CHOSEN.get_or_init(|| Self::available()[0])
    }

    pub fn choose(name: &str) -> Result<()> {
        let kernels = Self::available();
        let names = kernels.iter().map(|kernel| kernel.name).collect::<Vec<_>>().join(", ");
        let kernel = kernels.into_iter().find(|kernel| kernel.name == name);
        let kernel = kernel.with_context(|| format!("this CPU has no kernel {name:?}; it has {names}"))?;
        ensure!(CHOSEN.get_or_init(|| kernel).name == name, "another kernel is already in use");
        Ok(())
    }

    /// Whether one register holds 16 floats.
    #[inline]
    pub fn has_wide_vectors(self) -> bool {
        self.vectors == Vectors::Avx512
    }

    /// Writes each row's dot products with the `block`th 64 outputs of `weights`.
    pub fn multiply(self, windows: Windows, weights: &PackedWeights, block: usize, sums: &mut [Sums]) {
        let furthest = |offsets: &[usize]| offsets.iter().copied().max().unwrap_or(0);
        let last_segment = vectorized(|| furthest(windows.starts)).saturating_add(furthest(windows.segments));
        assert!(last_segment.saturating_add(weights.groups_per_segment * GROUP_INPUTS) <= windows.input.len());
        assert!(windows.segments.len() == weights.segments && sums.len() == windows.starts.len());
        // SAFETY: a `Kernel` is made only after its CPU features were detected, and every window is within the input.
        unsafe { (self.multiply)(windows, weights.panels(block), sums) }
    }
}

fn reference(windows: Windows, Panels { groups: panels, groups_per_segment, .. }: Panels, sums: &mut [Sums]) {
    let panel_groups = windows.segments.len() * groups_per_segment;
    for (start, row) in windows.starts.iter().zip(sums) {
        row.fill(0);
        for (panel, outputs) in panels.chunks(panel_groups).zip(row.chunks_mut(PANEL_OUTPUTS)) {
            for (segment, groups) in windows.segments.iter().zip(panel.chunks(groups_per_segment)) {
                for (inputs, group) in windows.input[start + segment..].chunks(GROUP_INPUTS).zip(groups) {
                    for (sum, weights) in outputs.iter_mut().zip(group.0) {
                        *sum += inputs.iter().zip(weights).map(|(&x, w)| i32::from(x) * i32::from(w)).sum::<i32>();
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Debug)]
    struct Problem {
        outputs: usize,
        inputs: usize,
        weights: Vec<i8>,
        input: Vec<u8>,
        starts: Vec<usize>,
        segments: Vec<usize>,
    }

    impl Problem {
        fn by_definition(&self) -> Vec<Vec<i32>> {
            let row = |start: &usize| {
                let window = || self.segments.iter().flat_map(|s| &self.input[start + s..][..self.inputs]);
                let dot = |weights: &[i8]| window().zip(weights).map(|(&x, &w)| i32::from(x) * i32::from(w)).sum();
                self.weights.chunks(self.weights.len() / self.outputs).map(dot).collect()
            };
            self.starts.iter().map(row).collect()
        }

        fn by_kernel(&self, kernel: Kernel) -> Vec<Vec<i32>> {
            let packed = PackedWeights::new(&self.weights, self.outputs, self.segments.len());
            let windows = Windows { input: &self.input, starts: &self.starts, segments: &self.segments };
            let mut rows = vec![Vec::new(); self.starts.len()];
            for block in 0..self.outputs.div_ceil(BLOCK_OUTPUTS) {
                let mut sums = vec![[i32::MIN; BLOCK_OUTPUTS]; rows.len()];
                kernel.multiply(windows, &packed, block, &mut sums);
                rows.iter_mut().zip(sums).for_each(|(row, sums)| row.extend(sums));
            }
            rows.iter().map(|row| row[..self.outputs].to_vec()).collect()
        }
    }

    prop_compose! {
        fn problems()(outputs in 1..150usize, inputs in 1..40usize, segments in vec(0..100usize, 1..4))(
            // Small weights let groups be joined, and large ones do not.
            weights in vec(prop_oneof![-64..=64i8, any::<i8>()], outputs * inputs * segments.len()),
            input in vec(0..=LARGEST_ACTIVATION, 240),
            starts in vec(0..100usize, 1..20),
            (outputs, inputs, segments) in Just((outputs, inputs, segments)),
        ) -> Problem {
            Problem { outputs, inputs, weights, input, starts, segments }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_kernel_and_the_reference_give_the_exact_dot_products(problem in problems()) {
            for kernel in Kernel::available() {
                prop_assert_eq!(problem.by_kernel(kernel), problem.by_definition(), "{}", kernel.name);
            }
        }
    }

    #[test]
    fn extreme_values_do_not_saturate() {
        for weight in [i8::MIN, -65, -64, 64, 65, i8::MAX] {
            let (weights, input) = (vec![weight; 4608], vec![LARGEST_ACTIVATION; 4608]);
            let problem = Problem { outputs: 1, inputs: 4608, weights, input, starts: vec![0], segments: vec![0] };
            for kernel in Kernel::available() {
                assert_eq!(problem.by_kernel(kernel), [[4608 * 127 * i32::from(weight)]], "{}", kernel.name);
            }
        }
    }

    #[test]
    #[should_panic(expected = "input.len()")]
    fn a_window_past_the_input_is_refused() {
        let (weights, input) = (vec![1; 8], vec![1; 8]);
        Problem { outputs: 1, inputs: 8, weights, input, starts: vec![1], segments: vec![0] }
            .by_kernel(Kernel::chosen());
    }
}
