//! Each architecture at full size, from seeded weights, on the GPU and on the CPU.

use std::time::Instant;

use anyhow::{Context, Result};
use image::RgbImage;
use serde::{Deserialize, Serialize};

use super::percentile_ms;
use crate::engine::search::Decoder;
use crate::engine::{Precision, Seeded, Weights, floats, gpu};
use crate::translate::network::{Network, NetworkConfig};
use crate::vision::detr::{Detr, DetrConfig};
use crate::vision::r3::R3;
use crate::vision::slowfast::SlowFast;
use crate::vision::smolvlm::{Llama, SmolVlmConfig, Tower};
use crate::vision::{CaptionerConfig, Object, Sight, classes};

#[derive(Serialize)]
pub struct Checked {
    pub stage: &'static str,
    pub gpu_ms: f64,
    /// Against the float graph on the CPU.
    pub error: f32,
    pub fallbacks: Vec<String>,
}

impl Checked {
    pub fn passes(&self) -> bool {
        self.error <= gpu::MOST_ERROR && self.fallbacks.is_empty()
    }
}

#[derive(Deserialize)]
struct Sizes {
    caption_words: usize,
    caption_hypotheses: usize,
    translation_hypotheses: usize,
    source_tokens: usize,
    prompt_tokens: usize,
    decoding_steps: usize,
    translator: NetworkConfig,
    smolvlm: SmolVlmConfig,
}

type Work<'a> = Box<dyn Fn() -> Result<Vec<f32>> + 'a>;
type Stage = fn(&Sizes, Precision) -> Result<Work<'_>>;

const STAGES: [(&str, Stage); 6] = [
    ("detector", detector),
    ("slowfast", slowfast),
    ("r3", r3),
    ("translator", translator),
    ("smolvlm_tower", smolvlm_tower),
    ("smolvlm_text", smolvlm_text),
];

/// The GPU must have been started.
pub fn check_gpu(runs: usize) -> Result<Vec<Checked>> {
    let sizes: Sizes = toml::from_str(include_str!("../../../models/configs/check.toml"))?;
    let check = |stage, build: Stage| -> Result<Checked> {
        let expected = build(&sizes, Precision::Float)?()?;
        let work = build(&sizes, Precision::Cuda)?;
        let (error, mut times) = (gpu::relative_error(&work()?, &expected), Vec::new());
        for _ in 0..runs {
            let began = Instant::now();
            work()?;
            times.push(began.elapsed());
        }
        Ok(Checked {
            stage,
            gpu_ms: percentile_ms(times, 50).unwrap_or_default(),
            error,
            fallbacks: gpu::take_fallbacks(),
        })
    };
    STAGES.into_iter().map(|(stage, build)| check(stage, build).with_context(|| format!("{stage} failed"))).collect()
}

fn picture(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| [x * y / 5, x + 3 * y, x * x / 9].map(|level| level as u8).into())
}

fn captioner_config() -> Result<CaptionerConfig> {
    Ok(toml::from_str(include_str!("../../../models/configs/captioner.toml"))?)
}

/// A fixed search, so that both sides take the same steps. Its hypotheses change places, as a beam's do.
fn decode(mut step: impl Decoder, hypotheses: usize, steps: usize) -> Result<Vec<f32>> {
    let mut logits = step(&[0], &[0])?;
    for number in 1..steps {
        let parents = Vec::from_iter((0..hypotheses).map(|row| if number == 1 { 0 } else { (row + 1) % hypotheses }));
        logits.extend(step(&parents, &Vec::from_iter(number..number + hypotheses))?);
    }
    Ok(logits)
}

fn detector(_: &Sizes, precision: Precision) -> Result<Work<'_>> {
    let pin: serde_json::Value = serde_json::from_str(include_str!("../../../models/detector.json"))?;
    let detr = Detr::new(&Seeded, DetrConfig::deserialize(&pin["config"])?, precision)?;
    let (width, height) = detr.config.input_size((640, 480));
    let picture = picture(width, height);
    Ok(Box::new(move || {
        let answers = detr.run(&picture)?;
        // Seeded attention is nearly even, so the answers alone would hide a fault in the backbone.
        Ok([floats(&answers.class_logits)?, floats(&answers.box_logits)?, floats(&answers.grid)?].concat())
    }))
}

fn slowfast(_: &Sizes, precision: Precision) -> Result<Work<'_>> {
    let model = SlowFast::new(&Seeded, captioner_config()?.slowfast, precision)?;
    let frames = picture(model.config.side_px as u32, (model.config.side_px * model.config.frames) as u32);
    Ok(Box::new(move || Ok(floats(&model.run(&frames)?)?.to_vec())))
}

fn r3(sizes: &Sizes, precision: Precision) -> Result<Work<'_>> {
    let config = captioner_config()?;
    let shape @ [steps, rows, columns, channels] = config.slowfast.grid_shape();
    let grid =
        Seeded.table("grid", steps * rows * columns, channels)?.rows(&Vec::from_iter(0..steps * rows * columns))?;
    let (class, appearance) = (&classes::CLASSES[0], Seeded.floats("appearance", &[config.r3.appearance_width])?);
    let objects = [Object { class, score: 1.0, rect: [0.5; 4].into(), earlier: None, appearance }];
    let model = R3::new(&Seeded, config.r3, shape, sizes.caption_words, precision)?;
    Ok(Box::new(move || {
        let step = model.decoder(grid.clone(), Sight { objects: &objects, aspect: 1.0, filmed: true })?;
        decode(step, sizes.caption_hypotheses, sizes.decoding_steps)
    }))
}

fn translator(sizes: &Sizes, precision: Precision) -> Result<Work<'_>> {
    let (network, source) =
        (Network::new(&Seeded, sizes.translator.clone(), precision)?, Vec::from_iter(0..sizes.source_tokens));
    Ok(Box::new(move || decode(network.decoder(&source)?, sizes.translation_hypotheses, sizes.decoding_steps)))
}

fn smolvlm_tower(sizes: &Sizes, precision: Precision) -> Result<Work<'_>> {
    let tower = Tower::new(&Seeded, &sizes.smolvlm, precision)?;
    let picture = picture(tower.side_px, tower.side_px);
    Ok(Box::new(move || tower.tokens(&picture)))
}

fn smolvlm_text(sizes: &Sizes, precision: Precision) -> Result<Work<'_>> {
    let llama = Llama::new(&Seeded, sizes.smolvlm.text_config.clone(), precision)?;
    Ok(Box::new(move || {
        let mut read = llama.reader()?;
        let mut logits = read(&llama.embed(&Vec::from_iter(0..sizes.prompt_tokens))?)?;
        for id in 1..sizes.decoding_steps {
            logits.extend(read(&llama.embed(&[id])?)?);
        }
        Ok(logits)
    }))
}
