//! Finding, pulling and verifying model files.

mod convert;
pub mod hub;

use std::borrow::Cow;
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use self::hub::{Hub, Pin};
use crate::engine::ModelFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Detector,
    Captioner,
    Translator,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Detector, Self::Captioner, Self::Translator];

    pub fn name(self) -> &'static str {
        match self {
            Self::Detector => "detector",
            Self::Captioner => "captioner",
            Self::Translator => "translator",
        }
    }

    /// The default model and its terms.
    pub fn description(self) -> &'static str {
        match self {
            Self::Detector => "DETR-R50; Apache-2.0, commercial use allowed",
            Self::Captioner => "SlowFast + R3; research and non-commercial use only",
            Self::Translator => "compact ViTA; research and non-commercial use only",
        }
    }

    fn embedded(self) -> Option<&'static [u8]> {
        // Statics, so that inlining cannot put a second copy in the binary.
        #[cfg(feature = "embedded-models")]
        static EMBEDDED: [&[u8]; 2] = [
            include_bytes!("../../models/captioner.safetensors"),
            include_bytes!("../../models/translator.safetensors"),
        ];
        #[cfg(not(feature = "embedded-models"))]
        static EMBEDDED: [&[u8]; 0] = [];
        match self {
            Self::Detector => None,
            Self::Captioner => EMBEDDED.first().copied(),
            Self::Translator => EMBEDDED.get(1).copied(),
        }
    }
}

pub enum Location {
    File(PathBuf),
    Embedded(&'static [u8]),
    /// Where the file would be.
    Missing(PathBuf),
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) | Self::Missing(path) => write!(formatter, "{}", path.display()),
            Self::Embedded(_) => formatter.write_str("embedded"),
        }
    }
}

pub struct Store {
    /// `None` is the user's data folder, into which a missing detector is pulled unasked.
    named_folder: Option<PathBuf>,
    uses_embedded: bool,
}

impl Store {
    /// With a `folder`, nothing is downloaded except by `pull`.
    pub fn new(folder: Option<&Path>) -> Self {
        Self { named_folder: folder.map(Path::to_owned), uses_embedded: true }
    }

    /// A folder that must hold the model itself.
    pub fn only(folder: &Path) -> Self {
        Self { named_folder: Some(folder.to_owned()), uses_embedded: false }
    }

    /// A file in the folder wins over embedded weights.
    pub fn locate(&self, role: Role) -> Result<Location> {
        Ok(match (self.path(role), role.embedded().filter(|_| self.uses_embedded)) {
            (Ok(path), _) if path.exists() => Location::File(path),
            (_, Some(bytes)) => Location::Embedded(bytes),
            (path, None) => Location::Missing(path?),
        })
    }

    /// Like `load_local`, but a first run pulls the detector.
    pub fn load<Model>(&self, role: Role, build: impl FnOnce(&ModelFile) -> Result<Model>) -> Result<Model> {
        if role == Role::Detector && self.named_folder.is_none() && !self.path(role)?.exists() {
            self.pull()?;
        }
        self.load_local(role, build)
    }

    /// Verifies the model's file and hands it to `build`. The file's bytes are freed afterwards.
    pub fn load_local<Model>(&self, role: Role, build: impl FnOnce(&ModelFile) -> Result<Model>) -> Result<Model> {
        if let Some(folder) = self.named_folder.as_ref().filter(|folder| !folder.is_dir()) {
            bail!("the model folder {} does not exist; check the path", folder.display());
        }
        let location = self.locate(role)?;
        let built = Self::read(&location).and_then(|file| build(&file));
        built.map_err(|error| {
            let advice = match (role, &location) {
                (Role::Detector, _) => self.pull_advice(),
                (_, Location::Embedded(_)) => "reinstall jhalak".into(),
                _ => format!("copy {}.safetensors from jhalak's models folder", role.name()),
            };
            anyhow!("cannot load the {}, {location}: {error:#}; {advice}", role.name())
        })
    }

    /// Downloads and converts the detector, unless a sound copy is already there.
    pub fn pull(&self) -> Result<()> {
        let (folder, target) = (self.folder()?, self.path(Role::Detector)?);
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("pull.lock")));
        let lock = lock.with_context(|| format!("cannot write to {}; name another with --models", folder.display()))?;
        lock.lock()?;
        if Self::read(&Location::File(target.clone())).is_ok() {
            return Ok(());
        }
        let (pin, download) = (Pin::detector(), target.with_extension("download"));
        Hub::from_environment().fetch(&pin, &download).map_err(|error| {
            anyhow!("cannot download {}: {error:#}; with a network, {} (it resumes)", pin.repo, self.pull_advice())
        })?;
        // Renaming last means that a power cut leaves either no model or a whole one.
        let partial = target.with_extension("partial");
        convert::detr(&download, &partial).with_context(|| format!("cannot write {}", partial.display()))?;
        File::open(&partial)?.sync_all()?;
        fs::rename(&partial, &target)?;
        Ok(fs::remove_file(download)?)
    }

    fn read(location: &Location) -> Result<ModelFile> {
        ModelFile::parse(match location {
            Location::File(path) => Cow::Owned(fs::read(path)?),
            Location::Embedded(bytes) => Cow::Borrowed(*bytes),
            Location::Missing(_) => bail!("it is missing"),
        })
    }

    fn folder(&self) -> Result<PathBuf> {
        let default = || Some(dirs::data_dir()?.join("jhalak/models"));
        self.named_folder.clone().or_else(default).context("this user has no home folder; name one with --models")
    }

    fn path(&self, role: Role) -> Result<PathBuf> {
        Ok(self.folder()?.join(role.name()).with_extension("safetensors"))
    }

    fn pull_advice(&self) -> String {
        let option = self.named_folder.as_ref().map(|folder| format!(" --models {}", folder.display()));
        format!("run `jhalak models pull{}`", option.unwrap_or_default())
    }
}
