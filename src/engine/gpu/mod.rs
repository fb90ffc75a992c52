//! Float graphs on an NVIDIA GPU. A build without CUDA has the same functions, which say so.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
pub use cuda::*;

#[cfg(not(feature = "cuda"))]
mod absent;
#[cfg(not(feature = "cuda"))]
pub use absent::*;

use anyhow::{Result, ensure};

use super::{Builder, Conv, Precision, Seeded, floats, value};

/// Of the root mean square. TF32 convolutions keep only ten bits.
pub const MOST_ERROR: f32 = 0.02;

/// Why there is no GPU on most machines, which is not worth a warning.
#[derive(Clone, Debug)]
pub struct NoGpu(pub &'static str);

impl std::fmt::Display for NoGpu {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.0)
    }
}

impl std::error::Error for NoGpu {}

/// Like `start`, but the GPU must also agree with the CPU on a small network.
pub fn start_and_try() -> Result<String> {
    let (name, pixels) = (start()?, Vec::from_iter((0..2 * 32 * 32 * 3).map(|index: u32| (index * index / 7) as u8)));
    let answer = |precision| -> Result<Vec<f32>> {
        let mut b = Builder::new(&Seeded, precision);
        let x = b.pixels([2, 32, 32].map(Into::into))?;
        let x = b.stem("stem", x, 16, 3)?;
        let x = b.conv("conv", x, Conv::spatial(32, 1, 3, 2))?;
        let x = b.merge_axes(x, 0, 3)?;
        let x = b.layer_norm("norm", x)?;
        let x = b.multi_head("attention", x, [x, x], 2)?;
        Ok(floats(&b.finish(&[x])?.run(vec![value(&[2, 32, 32, 3], &pixels)?])?[0])?.to_vec())
    };
    let error = relative_error(&answer(Precision::Cuda)?, &answer(Precision::Float)?);
    ensure!(error <= MOST_ERROR, "{name} disagrees with the CPU; `jhalak bench --device cuda --check` says where");
    Ok(name)
}

/// Not a number, if either side holds one.
pub fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    let squares = |values: &mut dyn Iterator<Item = f32>| values.map(|x| f64::from(x).powi(2)).sum::<f64>();
    let error = squares(&mut found.iter().zip(expected).map(|(a, b)| a - b)) / squares(&mut expected.iter().copied());
    if found.len() == expected.len() { error.sqrt() as f32 } else { f32::INFINITY }
}
