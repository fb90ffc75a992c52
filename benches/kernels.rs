//! Each integer kernel's speed on one thread, on a 3x3 convolution of 256 channels: `cargo bench`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use jhalak::engine::kernels::{BLOCK_OUTPUTS, Kernel, PackedWeights, Windows};

const CHANNELS: usize = 256;
const ROWS: usize = 48;

fn main() {
    let weights = PackedWeights::new(&vec![1; CHANNELS * 9 * CHANNELS], CHANNELS, 3);
    let input = vec![1; 3 * (ROWS + 2) * CHANNELS];
    let starts: Vec<_> = (0..ROWS).map(|row| row * CHANNELS).collect();
    let windows = Windows { input: &input, starts: &starts, segments: &[0, 1, 2].map(|y| y * (ROWS + 2) * CHANNELS) };
    let mut sums = [[0; BLOCK_OUTPUTS]; ROWS];
    for kernel in Kernel::available() {
        let (started, mut passes) = (Instant::now(), 0);
        while started.elapsed() < Duration::from_secs(1) {
            (0..CHANNELS / BLOCK_OUTPUTS)
                .for_each(|block| kernel.multiply(windows, &weights, block, black_box(&mut sums)));
            passes += 1;
        }
        let per_s = (passes * ROWS * weights.size()) as f64 / started.elapsed().as_secs_f64();
        println!("{:12} {:6.1} billion multiply-adds a second", kernel.name, per_s / 1e9);
    }
}
