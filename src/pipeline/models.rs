//! The models, and what each does with a clip.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::clip::Clip;
use super::detailer::Detailer;
use super::sample::Sample;
use crate::config::{CaptionerName, Device, ModelConfig, TranslatorChoice};
use crate::engine::{Precision, Value, gpu};
use crate::event::Body;
use crate::store::{Role, Store};
use crate::sync::lock;
use crate::translate::{GlossaryFile, Translator};
use crate::vision::classes::Class;
use crate::vision::smolvlm::SmolVlm;
use crate::vision::{self, Caption, Captioner, Detector, Object, Objects};

pub struct Models {
    pub detector: Detector,
    pub captioner: Captioner,
    pub translator: Translator,
    /// Loaded only when `chosen` calls for it.
    pub detailer: Option<Detailer>,
    chosen: CaptionerName,
    pub precision: Precision,
    pub shows_roles: bool,
}

impl Models {
    pub fn load(config: &ModelConfig) -> Result<Self> {
        let (store, precision) = (Store::new(config.folder.as_deref()), choose_precision(config)?);
        // First and alone: converting it needs more memory than anything else.
        let detailer = (config.captioner != CaptionerName::R3).then(|| -> Result<_> {
            let model = store.load(config.smolvlm, |file| SmolVlm::load(file, precision))?;
            Ok(Detailer { model, prompt: config.prompt.clone(), frames: config.frames })
        });
        let detailer = detailer.transpose()?;
        let captioner = || store.load(Role::Captioner, |file| Captioner::load(file, precision));
        let (detector, (captioner, translator)) = rayon::join(
            || detector_in(precision, config),
            || rayon::join(captioner, || translator_in(precision, config)),
        );
        Ok(Self {
            detector: detector?,
            captioner: captioner?,
            translator: translator?,
            detailer,
            chosen: config.captioner,
            precision,
            shows_roles: false,
        })
    }

    /// The detector sees no frame twice.
    pub(super) fn detections(&self, sample: &Sample) -> Result<Vec<Object>> {
        let mut known = lock(&sample.detections);
        let found = known.take().map_or_else(|| self.detector.detect(&sample.for_detector), Ok)?;
        Ok(known.insert(found).clone())
    }

    pub(super) fn objects(&self, clip: &Clip) -> Result<Objects> {
        self.objects_where(clip, |_| true)
    }

    pub(super) fn objects_where(&self, clip: &Clip, matters: impl Fn(&Object) -> bool) -> Result<Objects> {
        let found = |sample| Ok::<_, anyhow::Error>(self.detections(sample)?.into_iter().filter(&matters).collect());
        let earlier = clip.middle().map(found).transpose()?;
        Ok(vision::track(earlier.unwrap_or_default(), found(clip.last())?, self.detector.trust()))
    }

    pub(super) fn first_caption(&self, clip: &Clip, objects: &[Object]) -> Result<Caption> {
        match &self.detailer {
            Some(detailer) if self.chosen == CaptionerName::Smolvlm => detailer.caption(&detailer.choose(clip)),
            _ => self.quick_caption(self.grid(clip, objects)?, clip, objects),
        }
    }

    pub(super) fn grid(&self, clip: &Clip, objects: &[Object]) -> Result<Value> {
        let (slowfast, frames) = (&self.captioner.slowfast, clip.samples.iter().map(|sample| &sample.for_detector));
        slowfast.run(&slowfast.config.pixels(frames, clip.sight(objects))?)
    }

    pub(super) fn quick_caption(&self, grid: Value, clip: &Clip, objects: &[Object]) -> Result<Caption> {
        let known: Objects = objects.iter().filter(|object| object.class.id != Class::OUTSIDE_COCO).cloned().collect();
        self.captioner.caption(grid, clip.sight(&known), self.shows_roles)
    }

    /// What follows the quick caption, if both were asked for.
    pub(super) fn second_captioner(&self) -> Option<&Detailer> {
        self.detailer.as_ref().filter(|_| self.chosen == CaptionerName::Both)
    }

    /// The caption in both languages, and both stages' warnings.
    pub(super) fn bilingual(&self, caption: Caption, objects: &[Object]) -> Result<(Body, Vec<String>)> {
        // In one order, so that the translator knows a scene that it has seen.
        let tags = Vec::from_iter(BTreeSet::from_iter(labels(objects)));
        let translation = self.translator.translate(&caption.english, &tags)?;
        let objects = objects.iter().map(Object::tag).collect();
        let Caption { captioner, english, confidence, roles, warnings } = caption;
        let confidence = (100.0 * confidence).round() / 100.0;
        let body = Body::Caption { captioner, en: english, hi: translation.hindi, confidence, objects, roles };
        Ok((body, [warnings, translation.warnings].concat()))
    }
}

/// Starts the GPU, if it is wanted and usable.
fn choose_precision(config: &ModelConfig) -> Result<Precision> {
    let started = match config.device {
        Some(Device::Cpu) => return Ok(config.precision),
        Some(Device::Cuda) => Ok(gpu::start().context("cannot use the GPU (--device cpu does without it)")?),
        Some(Device::Auto) | None => gpu::start_and_try(),
    };
    match &started {
        Ok(name) => log::info!("using {name}"),
        Err(error) if error.is::<gpu::NoGpu>() && config.device.is_none() => log::debug!("using the CPU: {error}"),
        Err(error) => log::warn!("using the CPU: {error:#}"),
    }
    Ok(started.map_or(config.precision, |_| Precision::Cuda))
}

pub fn load_detector(config: &ModelConfig) -> Result<Detector> {
    detector_in(choose_precision(config)?, config)
}

pub fn load_translator(config: &ModelConfig) -> Result<Translator> {
    translator_in(choose_precision(config)?, config)
}

pub(super) fn detector_in(precision: Precision, config: &ModelConfig) -> Result<Detector> {
    match &config.onnx_detector {
        Some(path) => Detector::load_onnx(path),
        None => Store::new(config.folder.as_deref()).load(Role::Detector, |file| Detector::load(file, precision)),
    }
}

pub(super) fn translator_in(precision: Precision, config: &ModelConfig) -> Result<Translator> {
    let glossary = config.glossary.as_deref().map(GlossaryFile::open).transpose()?.unwrap_or_default();
    let (store, build) = (Store::new(config.folder.as_deref()), |file: &_| Translator::load(file, precision));
    let mut translator = match &config.translator {
        TranslatorChoice::Named(role) => store.load(*role, build)?,
        TranslatorChoice::Folder(folder) => store.load_translator_from(folder, build)?,
    };
    (translator.glossary, translator.digits) = (glossary, config.digits);
    Ok(translator)
}

/// Loads the model without downloading it.
pub fn verify_model(store: &Store, role: Role, config: &ModelConfig) -> Result<()> {
    store.load_local(role, |file| match role {
        Role::Detector => Detector::load(file, config.precision).map(drop),
        Role::Captioner => Captioner::load(file, config.precision).map(drop),
        Role::Smolvlm | Role::Smolvlm500m => SmolVlm::load(file, config.precision).map(drop),
        Role::Translator | Role::Mbart50 | Role::Nllb600m | Role::M2m100 => {
            Translator::load(file, config.precision).map(drop)
        }
    })
}

pub(super) fn labels<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<&'static str> {
    objects.into_iter().map(|object| object.class.label).collect()
}
