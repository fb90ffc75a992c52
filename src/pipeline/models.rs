//! The models, and what each does with a clip.

use anyhow::Result;

use super::clip::Clip;
use super::detailer::Detailer;
use crate::config::{CaptionerName, ModelConfig};
use crate::event::Body;
use crate::store::{Role, Store};
use crate::translate::Translator;
use crate::vision::smolvlm::SmolVlm;
use crate::vision::{self, Caption, Captioner, Detector, Object, Objects};

pub struct Models {
    pub detector: Detector,
    pub captioner: Captioner,
    pub translator: Translator,
    /// Loaded only when `chosen` calls for it.
    pub detailer: Option<Detailer>,
    chosen: CaptionerName,
}

impl Models {
    pub fn load(config: &ModelConfig) -> Result<Self> {
        let (store, precision) = (Store::new(config.folder.as_deref()), config.precision);
        // First and alone: converting it needs more memory than anything else.
        let detailer = (config.captioner != CaptionerName::R3).then(|| -> Result<_> {
            let model = store.load(config.smolvlm, |file| SmolVlm::load(file, precision))?;
            Ok(Detailer { model, prompt: config.prompt.clone(), frames: config.frames })
        });
        let detailer = detailer.transpose()?;
        let detector = || match &config.onnx_detector {
            Some(path) => Detector::load_onnx(path),
            None => store.load(Role::Detector, |file| Detector::load(file, precision)),
        };
        let captioner = || store.load(Role::Captioner, |file| Captioner::load(file, precision));
        let (detector, (captioner, translator)) =
            rayon::join(detector, || rayon::join(captioner, || load_translator(config)));
        Ok(Self {
            detector: detector?,
            captioner: captioner?,
            translator: translator?,
            detailer,
            chosen: config.captioner,
        })
    }

    pub(super) fn objects(&self, clip: &Clip) -> Result<Objects> {
        let later = self.detector.detect(&clip.last().for_detector)?;
        Ok(match clip.middle() {
            Some(middle) => vision::track(self.detector.detect(&middle.for_detector)?, later),
            None => vision::confident(later),
        })
    }

    pub(super) fn first_caption(&self, clip: &Clip, objects: &[Object]) -> Result<Caption> {
        match &self.detailer {
            Some(detailer) if self.chosen == CaptionerName::Smolvlm => detailer.caption(&detailer.choose(clip)),
            _ => self.captioner.caption(self.captioner.slowfast.run(&clip.pixels())?, objects),
        }
    }

    /// What follows the quick caption, if both were asked for.
    pub(super) fn second_captioner(&self) -> Option<&Detailer> {
        self.detailer.as_ref().filter(|_| self.chosen == CaptionerName::Both)
    }

    /// The caption in both languages, and both stages' warnings.
    pub(super) fn bilingual(&self, caption: Caption, objects: &[Object]) -> Result<(Body, Vec<String>)> {
        let translation = self.translator.translate(&caption.english, &labels(objects))?;
        let objects = objects.iter().map(Object::tag).collect();
        let body = Body::Caption { captioner: caption.captioner, en: caption.english, hi: translation.hindi, objects };
        Ok((body, [caption.warnings, translation.warnings].concat()))
    }
}

pub fn load_translator(config: &ModelConfig) -> Result<Translator> {
    let store = config.translator_folder.as_deref().map_or(Store::new(config.folder.as_deref()), Store::only);
    store.load(Role::Translator, |file| Translator::load(file, config.precision))
}

pub(super) fn labels(objects: &[Object]) -> Vec<&'static str> {
    objects.iter().map(|object| object.class.label).collect()
}
