//! Which models to use, and how.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use crate::engine::Precision;
use crate::store::Role;
use crate::translate::Digits;

const MOST_FRAMES: usize = 8;
const MOST_PROMPT_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum CaptionerName {
    /// Quick and plain: SlowFast and the R3 transformer
    R3,
    /// Slow and detailed: SmolVLM2
    Smolvlm,
    /// The quick caption at once, then the detailed one under the same id
    Both,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum VlmName {
    /// SmolVLM2-256M
    Smolvlm,
    /// SmolVLM2-500M
    #[value(name = "smolvlm-500m")]
    Smolvlm500m,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Device {
    /// The GPU if it is usable, and otherwise the CPU
    Auto,
    Cpu,
    /// An NVIDIA GPU, or an error
    Cuda,
}

/// The flags of every command. In a config file they are the `[models]` table.
#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Models")]
pub struct ModelOptions {
    /// A folder of model files, to use instead of the network
    #[arg(long = "models", global = true, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// [default: r3, or smolvlm if --vlm, --prompt or --frames is given]
    #[arg(long, global = true)]
    captioner: Option<CaptionerName>,
    /// Which SmolVLM2 gives detailed captions [default: smolvlm]
    #[arg(long, global = true, value_name = "NAME")]
    vlm: Option<VlmName>,
    /// What to ask SmolVLM2, in place of a caption
    #[arg(long, global = true, value_name = "TEXT")]
    prompt: Option<String>,
    /// How many of a clip's frames SmolVLM2 sees, from 1 to 8 [default: 1]
    #[arg(long, global = true, value_name = "N")]
    frames: Option<usize>,
    /// vita, mbart-50, nllb-600m, m2m100-418m, or a folder that holds a model or a checkpoint [default: vita]
    #[arg(long, global = true, value_name = "NAME|DIR")]
    translator: Option<PathBuf>,
    /// A CSV or TSV file of English terms and sentences with their approved Hindi
    #[arg(long, global = true, value_name = "FILE")]
    glossary: Option<PathBuf>,
    /// How figures are written in the Hindi [default: latin]
    #[arg(long, global = true)]
    digits: Option<Digits>,
    /// Your own COCO detector, in place of DETR
    #[arg(long, global = true, value_name = "FILE.onnx")]
    detector: Option<PathBuf>,
    /// Where the models run [default: auto, or cpu if --precision is given]
    #[arg(long, global = true)]
    device: Option<Device>,
    /// The arithmetic on the CPU [default: int8]
    #[arg(long, global = true)]
    precision: Option<Precision>,
    /// Threads for the models, up to one for each core [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroU16>,
}

pub enum TranslatorChoice {
    Named(Role),
    Folder(PathBuf),
}

impl From<PathBuf> for TranslatorChoice {
    fn from(name: PathBuf) -> Self {
        let named =
            [Role::Mbart50, Role::Nllb600m, Role::M2m100].into_iter().find(|role| name == Path::new(role.name()));
        named.or((name == Path::new("vita")).then_some(Role::Translator)).map_or(Self::Folder(name), Self::Named)
    }
}

pub struct ModelConfig {
    pub folder: Option<PathBuf>,
    pub captioner: CaptionerName,
    pub smolvlm: Role,
    pub prompt: Option<String>,
    pub frames: usize,
    pub translator: TranslatorChoice,
    pub glossary: Option<PathBuf>,
    pub digits: Digits,
    pub onnx_detector: Option<PathBuf>,
    /// `None` is auto, unasked.
    pub device: Option<Device>,
    /// On the CPU.
    pub precision: Precision,
    pub threads: usize,
}

impl ModelOptions {
    /// A question is a prompt.
    pub fn asking(self, question: Option<String>) -> Self {
        Self { prompt: question.or(self.prompt), ..self }
    }

    pub fn resolve(self) -> Result<ModelConfig> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (vlm, prompt, frames) = (self.vlm, self.prompt, self.frames);
        let wants_detail = vlm.is_some() || prompt.is_some() || frames.is_some();
        let implied = if wants_detail { CaptionerName::Smolvlm } else { CaptionerName::R3 };
        let (captioner, frames) = (self.captioner.unwrap_or(implied), frames.unwrap_or(1));
        ensure!(
            !wants_detail || captioner != CaptionerName::R3,
            "--vlm, --prompt, --ask and --frames need --captioner smolvlm or both"
        );
        ensure!((1..=MOST_FRAMES).contains(&frames), "--frames takes 1 to {MOST_FRAMES}");
        let prompt_fits = |prompt: &String| !prompt.trim().is_empty() && prompt.len() <= MOST_PROMPT_BYTES;
        ensure!(prompt.iter().all(prompt_fits), "a prompt or question takes 1 to {MOST_PROMPT_BYTES} bytes");
        ensure!(
            self.precision.is_none() || self.device != Some(Device::Cuda),
            "--precision is for the CPU; the GPU uses floats"
        );
        Ok(ModelConfig {
            device: self.precision.map_or(self.device, |_| Some(Device::Cpu)),
            folder: self.folder,
            captioner,
            smolvlm: if matches!(vlm, Some(VlmName::Smolvlm500m)) { Role::Smolvlm500m } else { Role::Smolvlm },
            prompt,
            frames,
            translator: self.translator.map_or(TranslatorChoice::Named(Role::Translator), Into::into),
            glossary: self.glossary,
            digits: self.digits.unwrap_or_default(),
            onnx_detector: self.detector,
            precision: self.precision.unwrap_or_default(),
            threads: self.threads.map_or(cores, |threads| cores.min(threads.get().into())),
        })
    }
}
