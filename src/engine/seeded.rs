//! Weights of any shape, for what needs only a model's size.

use anyhow::Result;

use super::{Matrix, Weights};

/// Each tensor depends only on its name, and is scaled so that activations stay near one.
pub struct Seeded;

fn random(name: &str) -> fastrand::Rng {
    fastrand::Rng::with_seed(name.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(byte.into())))
}

impl Weights for Seeded {
    fn contains(&self, _: &str) -> bool {
        true
    }

    fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let (mut random, is_gain) = (random(name), name.ends_with("weight") || name.ends_with("gain"));
        let (middle, spread) = if name.ends_with("output_scale") { (0.02, 0.0) } else { (f32::from(is_gain), 0.2) };
        Ok((0..shape.iter().product()).map(|_| middle + spread * (random.f32() - 0.5)).collect())
    }

    fn matrix(&self, name: &str, shape: &[usize]) -> Result<Matrix> {
        const SPREAD_OF_BYTES: f32 = 74.0;
        let mut values = vec![0; shape.iter().product()];
        random(name).fill(bytemuck::cast_slice_mut(&mut values));
        let scale = (shape[1..].iter().product::<usize>() as f32).sqrt().recip() / SPREAD_OF_BYTES;
        Ok(Matrix { values, scales: vec![scale; shape[0]] })
    }
}
