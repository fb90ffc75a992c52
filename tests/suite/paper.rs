//! The paper's sizes, built from the config file with seeded weights.

use jhalak::engine::{Precision, Seeded, floats};
use jhalak::vision::{Captioner, CaptionerConfig, Sight};

#[test]
fn slowfast_50_gives_2x3x3x2304_and_r3_reads_it() {
    let mut config: CaptionerConfig = toml::from_str(include_str!("../../models/configs/paper.toml")).unwrap();
    config.words = vec![String::new(); 7];
    let captioner = Captioner::new(&Seeded, config, Precision::Int8).unwrap();
    assert_eq!(captioner.slowfast.config.grid_shape(), [2, 3, 3, 2304]);
    let grid = captioner.slowfast.run(&(0..64 * 112 * 112 * 3).map(|index| index as u8).collect::<Vec<_>>()).unwrap();
    assert_eq!(grid.shape(), [2 * 3 * 3, 2304]);
    assert!(floats(&grid).unwrap().iter().any(|&x| x > 0.0));
    let logits =
        captioner.r3.decoder(grid, Sight { objects: &[], aspect: 1.0, filmed: true }).unwrap()(&[0], &[0]).unwrap();
    assert!(logits.len() == 7 && logits.iter().all(|logit| logit.is_finite()));
}
