//! Finding, pulling and verifying model files.

pub mod convert;
pub mod hub;

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use self::hub::{Hub, Pin};
use crate::engine::{ModelFile, TensorFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    Detector,
    Captioner,
    Translator,
    Smolvlm,
    #[value(name = "smolvlm-500m")]
    Smolvlm500m,
}

impl Role {
    /// Whether only an option calls for it.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::Smolvlm | Self::Smolvlm500m)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Detector => "detector",
            Self::Captioner => "captioner",
            Self::Translator => "translator",
            Self::Smolvlm => "smolvlm",
            Self::Smolvlm500m => "smolvlm-500m",
        }
    }

    /// The default model and its terms.
    pub fn description(self) -> &'static str {
        match self {
            Self::Detector => "DETR-R50; Apache-2.0, commercial use allowed",
            Self::Captioner => "SlowFast + R3; research and non-commercial use only",
            Self::Smolvlm => "SmolVLM2-256M, optional; Apache-2.0, commercial use allowed",
            Self::Smolvlm500m => "SmolVLM2-500M, optional; Apache-2.0, commercial use allowed",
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
            Self::Detector | Self::Smolvlm | Self::Smolvlm500m => None,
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
    /// `None` is the user's data folder, into which a missing hub model is pulled unasked.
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

    /// Like `load_local`, but a hub model is pulled on first use.
    pub fn load<Model>(&self, role: Role, build: impl FnOnce(&ModelFile) -> Result<Model>) -> Result<Model> {
        if self.named_folder.is_none() && matches!(self.locate(role)?, Location::Missing(_)) {
            self.pull(role)?;
        }
        self.load_local(role, build)
    }

    /// Verifies the model's file and hands it to `build`.
    pub fn load_local<Model>(&self, role: Role, build: impl FnOnce(&ModelFile) -> Result<Model>) -> Result<Model> {
        if let Some(folder) = self.named_folder.as_ref().filter(|folder| !folder.is_dir()) {
            bail!("the model folder {} does not exist; check the path", folder.display());
        }
        let location = self.locate(role)?;
        let built = Self::read(&location).and_then(|file| build(&file));
        built.map_err(|error| {
            let advice = match (role, &location) {
                (Role::Detector | Role::Smolvlm | Role::Smolvlm500m, _) => self.pull_advice(role),
                (_, Location::Embedded(_)) => "reinstall jhalak".into(),
                _ => format!("copy {}.safetensors from jhalak's models folder", role.name()),
            };
            anyhow!("cannot load the {} model, {location}: {error:#}; {advice}", role.name())
        })
    }

    /// Downloads and converts a hub model, unless a sound copy is already there. Our own models need no pulling.
    pub fn pull(&self, role: Role) -> Result<()> {
        let Some(pin) = Pin::named(role.name()) else { return Ok(()) };
        let (folder, target) = (self.folder()?, self.path(role)?);
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("pull.lock")));
        let lock = lock.with_context(|| format!("cannot write to {}; name another with --models", folder.display()))?;
        lock.lock()?;
        if Self::read(&Location::File(target.clone())).is_ok() {
            return Ok(());
        }
        let download = target.with_extension("download");
        Hub::from_environment().fetch(&pin, &download).map_err(|error| {
            anyhow!("cannot download {}: {error:#}; with a network, {} (it resumes)", pin.repo, self.pull_advice(role))
        })?;
        // Renaming last means that a power cut leaves either no model or a whole one.
        let partial = target.with_extension("partial");
        let convert = if role == Role::Detector { convert::detr } else { convert::smolvlm };
        convert(&download, &partial).with_context(|| format!("cannot write {}", partial.display()))?;
        File::open(&partial)?.sync_all()?;
        fs::rename(&partial, &target)?;
        Ok(fs::remove_dir_all(download)?)
    }

    fn read(location: &Location) -> Result<ModelFile> {
        ModelFile::new(match location {
            Location::File(path) => TensorFile::open(path)?,
            Location::Embedded(bytes) => TensorFile::embedded(bytes)?,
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

    fn pull_advice(&self, role: Role) -> String {
        let option = self.named_folder.as_ref().map(|folder| format!(" --models {}", folder.display()));
        let name = role.is_optional().then(|| format!(" {}", role.name()));
        format!("run `jhalak models pull{}{}`", name.unwrap_or_default(), option.unwrap_or_default())
    }
}
