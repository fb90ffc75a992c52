//! AVX-512 VNNI and AVX2.

use std::arch::x86_64::*;

use super::tile::{self, Lanes};
use super::{Group, Kernel, Sums, Windows};

pub(super) fn available() -> impl Iterator<Item = Kernel> {
    let has_vnni = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
    let vnni = has_vnni.then_some(Kernel { name: "avx512-vnni", multiply: vnni });
    vnni.into_iter().chain(is_x86_feature_detected!("avx2").then_some(Kernel { name: "avx2", multiply: avx2 }))
}

#[target_feature(enable = "avx512f,avx512vnni")]
unsafe fn vnni(windows: Windows, panels: &[Group], groups_per_segment: usize, sums: &mut [Sums]) {
    // SAFETY: `Kernel::multiply` checked the windows, and `available` the CPU.
    unsafe { tile::multiply::<Vnni, 4, 4>(windows, panels, groups_per_segment, sums) }
}

#[target_feature(enable = "avx2")]
unsafe fn avx2(windows: Windows, panels: &[Group], groups_per_segment: usize, sums: &mut [Sums]) {
    // SAFETY: `Kernel::multiply` checked the windows, and `available` the CPU.
    unsafe { tile::multiply::<Avx2, 4, 1>(windows, panels, groups_per_segment, sums) }
}

struct Vnni;

impl Lanes for Vnni {
    type Sums = __m512i;

    #[inline(always)]
    unsafe fn add_products(sums: __m512i, activations: u32, weights: &Group) -> __m512i {
        // SAFETY: the caller vouches for the CPU, and a group is 64 aligned bytes.
        unsafe {
            let weights = _mm512_load_si512(weights.0.as_ptr().cast());
            _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(activations.cast_signed()), weights)
        }
    }
}

struct Avx2;

impl Lanes for Avx2 {
    type Sums = [__m256i; 2];

    #[inline(always)]
    unsafe fn add_products(mut sums: Self::Sums, activations: u32, weights: &Group) -> Self::Sums {
        for (half, sum) in sums.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the CPU, and a group is two aligned runs of 32 bytes.
            unsafe {
                let weights = _mm256_load_si256(weights.0.as_ptr().cast::<__m256i>().add(half));
                let pairs = _mm256_maddubs_epi16(_mm256_set1_epi32(activations.cast_signed()), weights);
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
            }
        }
        sums
    }
}
