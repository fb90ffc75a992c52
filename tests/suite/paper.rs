//! The paper's sizes, built from the config file with made-up weights.

use anyhow::Result;
use jhalak::engine::{Matrix, Precision, Weights, floats};
use jhalak::vision::{Captioner, CaptionerConfig};

struct MadeUp;

impl Weights for MadeUp {
    fn contains(&self, _: &str) -> bool {
        false
    }

    fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        Ok(vec![if name.ends_with("output_scale") { 0.02 } else { 0.1 }; shape.iter().product()])
    }

    fn matrix(&self, _: &str, shape: &[usize]) -> Result<Matrix> {
        let values = (0..shape.iter().product()).map(|index: usize| (index.wrapping_mul(2_654_435_761) >> 11) as i8);
        let scale = 0.02 / (shape[1..].iter().product::<usize>() as f32).sqrt();
        Ok(Matrix { values: values.collect(), scales: vec![scale; shape[0]] })
    }
}

#[test]
fn slowfast_50_gives_2x3x3x2304_and_r3_reads_it() {
    let mut config: CaptionerConfig = toml::from_str(include_str!("../../models/configs/paper.toml")).unwrap();
    config.words = vec![String::new(); 7];
    let captioner = Captioner::new(&MadeUp, config, Precision::Int8).unwrap();
    assert_eq!(captioner.slowfast.config.grid_shape(), [2, 3, 3, 2304]);
    let grid = captioner.slowfast.run(&(0..64 * 112 * 112 * 3).map(|index| index as u8).collect::<Vec<_>>()).unwrap();
    assert_eq!(grid.shape(), [2 * 3 * 3, 2304]);
    assert!(floats(&grid).unwrap().iter().any(|&x| x > 0.0));
    let logits = captioner.r3.decoder(grid, &[]).unwrap()(&[0], &[0]).unwrap();
    assert!(logits.len() == 7 && logits.iter().all(|logit| logit.is_finite()));
}
