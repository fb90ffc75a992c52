//! `sdot` (Cortex-A55, A76 and later) and plain NEON (A53, A57, A72).

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::tile::{self, Lanes};
use super::{Group, Kernel, Sums, Windows};

pub(super) fn available() -> impl Iterator<Item = Kernel> {
    let sdot = is_aarch64_feature_detected!("dotprod").then_some(Kernel { name: "neon-sdot", multiply: sdot });
    sdot.into_iter().chain([Kernel { name: "neon", multiply: neon }])
}

#[target_feature(enable = "dotprod")]
unsafe fn sdot(windows: Windows, panels: &[Group], groups_per_segment: usize, sums: &mut [Sums]) {
    // SAFETY: `Kernel::multiply` checked the windows, and `available` the CPU.
    unsafe { tile::multiply::<Sdot, 4, 1>(windows, panels, groups_per_segment, sums) }
}

unsafe fn neon(windows: Windows, panels: &[Group], groups_per_segment: usize, sums: &mut [Sums]) {
    // SAFETY: `Kernel::multiply` checked the windows, and every aarch64 CPU has NEON.
    unsafe { tile::multiply::<Neon, 4, 1>(windows, panels, groups_per_segment, sums) }
}

struct Sdot;

impl Lanes for Sdot {
    type Sums = [int32x4_t; 4];

    #[inline]
    #[target_feature(enable = "dotprod")]
    unsafe fn add_products(mut sums: Self::Sums, activations: u32, weights: &Group) -> Self::Sums {
        for (quarter, sum) in sums.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the CPU, and a group is four runs of 16 bytes. This is assembly
            // because `vdotq_s32` is unstable.
            unsafe {
                asm!(
                    "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                    inout(vreg) *sum,
                    in(vreg) vld1q_s8(weights.0.as_flattened().as_ptr().add(16 * quarter)),
                    in(vreg) vdupq_n_u32(activations),
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
        }
        sums
    }
}

struct Neon;

impl Lanes for Neon {
    type Sums = [int32x4_t; 4];

    #[inline(always)]
    unsafe fn add_products(mut sums: Self::Sums, activations: u32, weights: &Group) -> Self::Sums {
        for (quarter, sum) in sums.iter_mut().enumerate() {
            // SAFETY: NEON is part of the target, and a group is four runs of 16 bytes.
            unsafe {
                let weights = vld1q_s8(weights.0.as_flattened().as_ptr().add(16 * quarter));
                let activations = vreinterpretq_s8_u32(vdupq_n_u32(activations));
                let low = vmull_s8(vget_low_s8(weights), vget_low_s8(activations));
                *sum = vpadalq_s16(*sum, vpaddq_s16(low, vmull_high_s8(weights, activations)));
            }
        }
        sums
    }
}
