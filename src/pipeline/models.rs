//! The three models, and what each does with a clip.

use anyhow::Result;

use super::clip::Clip;
use crate::config::ModelConfig;
use crate::event::Body;
use crate::store::{Role, Store};
use crate::translate::Translator;
use crate::vision::{self, Caption, Captioner, Detector, Object, Objects};

pub struct Models {
    pub detector: Detector,
    pub captioner: Captioner,
    pub translator: Translator,
}

impl Models {
    pub fn load(config: &ModelConfig) -> Result<Self> {
        let (store, precision) = (Store::new(config.folder.as_deref()), config.precision);
        let detector = || match &config.onnx_detector {
            Some(path) => Detector::load_onnx(path),
            None => store.load(Role::Detector, |file| Detector::load(file, precision)),
        };
        let captioner = || store.load(Role::Captioner, |file| Captioner::load(file, precision));
        let (detector, (captioner, translator)) =
            rayon::join(detector, || rayon::join(captioner, || load_translator(config)));
        Ok(Self { detector: detector?, captioner: captioner?, translator: translator? })
    }

    pub(super) fn objects(&self, clip: &Clip) -> Result<Objects> {
        let later = self.detector.detect(&clip.last().for_detector)?;
        Ok(match clip.middle() {
            Some(middle) => vision::track(self.detector.detect(&middle.for_detector)?, later),
            None => vision::confident(later),
        })
    }

    pub(super) fn english(&self, clip: &Clip, objects: &[Object]) -> Result<Caption> {
        self.captioner.caption(self.captioner.slowfast.run(&clip.pixels())?, objects)
    }

    /// The caption in both languages, and both stages' warnings.
    pub(super) fn bilingual(&self, caption: Caption, objects: &[Object]) -> Result<(Body, Vec<String>)> {
        let translation = self.translator.translate(&caption.english, &labels(objects))?;
        let objects = objects.iter().map(Object::tag).collect();
        let body = Body::Caption { captioner: Captioner::NAME, en: caption.english, hi: translation.hindi, objects };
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
