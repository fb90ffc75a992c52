//! ResNet-50's convolutions against this CPU's integer peak: `cargo bench [-- KERNEL]`.

use std::time::Instant;

use anyhow::{Context, Result};
use jhalak::engine::kernels::Kernel;
use jhalak::engine::{Block, Builder, Graph, Precision, Seeded, value};

/// The detector's input for a 640x480 camera.
const SHAPE: [usize; 4] = [1, 288, 384, 3];
/// ResNet-50's convolutions make 4.087 billion at 224 px square.
const MULTIPLY_ADDS: f64 = 4.087e9 * (SHAPE[1] * SHAPE[2]) as f64 / (224.0 * 224.0);
const RUNS: usize = 21;

fn resnet_50() -> Result<Graph> {
    let mut b = Builder::new(&Seeded, Precision::Int8);
    let pixels = b.pixels([SHAPE[0], SHAPE[1], SHAPE[2]].map(Into::into))?;
    let mut x = b.stem("stem", pixels, 64, 1)?;
    for (index, blocks) in [3, 4, 6, 3].into_iter().enumerate() {
        let first = Block { width: 64 << index, stride: index.min(1) + 1, taps: 1, bottleneck: true };
        x = b.stage("stage", x, blocks, first)?;
    }
    b.finish(&[x])
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn main() -> Result<()> {
    std::env::args().skip(1).find(|arg| !arg.starts_with('-')).as_deref().map(Kernel::choose).transpose()?;
    let (kernel, graph, cores) = (Kernel::chosen(), resnet_50()?, std::thread::available_parallelism()?.get());
    let pixels = value(&SHAPE, &Vec::from_iter((0..SHAPE.iter().product()).map(|index: usize| index as u8)))?;
    let pools = [1, cores].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build());
    let pools: Vec<_> = pools.into_iter().collect::<Result<_, _>>()?;
    let [mut peak, mut peak_of_all, mut one, mut all] = [(); 4].map(|()| Vec::new());
    // In turns, so that a busy machine slows each alike.
    for _ in 0..RUNS {
        peak.push(kernel.measure_peak().context("the scalar reference has no peak")?);
        peak_of_all.push(pools[1].broadcast(|_| kernel.measure_peak()).into_iter().flatten().sum());
        for (pool, rates) in pools.iter().zip([&mut one, &mut all]) {
            let started = Instant::now();
            pool.install(|| graph.run(vec![pixels.clone()]))?;
            rates.push(MULTIPLY_ADDS / started.elapsed().as_secs_f64());
        }
    }
    let [peak, peak_of_all, one, all] = [peak, peak_of_all, one, all].map(|rates| median(rates) / 1e9);
    println!("{}, in billions of multiply-adds a second", kernel.name);
    println!("1 thread:  peak {peak:.0}, ResNet-50 {one:.0} ({:.0}% of peak)", 100.0 * one / peak);
    println!("{cores} threads: peak {peak_of_all:.0}, ResNet-50 {all:.0} ({:.2} times one thread)", all / one);
    Ok(())
}
