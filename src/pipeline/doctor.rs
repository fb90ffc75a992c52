//! What this machine has, and whether `run` would work on it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use nix::unistd::{AccessFlags, access};

use super::attention::Attention;
use super::models::{detector_in, translator_in, verify_model};
use super::stamper::check_state;
use crate::clock::Stop;
use crate::config::{CaptionerName, Device, ModelConfig, RunConfig, TranslatorChoice};
use crate::engine::gpu;
use crate::engine::kernels::Kernel;
use crate::sink::probe_broker;
use crate::source::{Address, Opening, examine_camera};
use crate::store::{Role, Store};

/// A clock before this has not been set.
const EARLIEST_TIME: &str = "2026-01-01T00:00:00Z";

pub struct Finding {
    pub subject: &'static str,
    /// An error says how to mend it.
    pub outcome: Result<String>,
}

/// Downloads nothing, publishes nothing and opens no serial port, which would reset the board behind it.
pub fn examine(config: &RunConfig, models: &ModelConfig) -> Vec<Finding> {
    let kernels = Kernel::available().iter().map(|kernel| kernel.name).collect::<Vec<_>>().join(", ");
    let subjects = [
        ("camera", cameras()),
        ("source", config.source.iter().map(|address| source(address, config)).collect()),
        ("serial", serial_ports(config.serial.port.as_deref())),
        ("cpu", vec![Ok(format!("{} threads; kernels, fastest first: {kernels}", models.threads))]),
        ("gpu", vec![graphics(models.device)]),
        ("models", model_files(config, models)),
        ("state", vec![state_folder(&config.state_folder)]),
        ("clock", vec![clock()]),
        ("speech", Vec::from_iter(speech(config))),
        ("broker", Vec::from_iter(probe_broker(&config.mqtt))),
    ];
    let findings =
        |(subject, outcomes): (_, Vec<_>)| outcomes.into_iter().map(move |outcome| Finding { subject, outcome });
    subjects.into_iter().flat_map(findings).collect()
}

fn entries(folder: &str, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// With the name in `links` that survives replugging, if it has one.
fn lasting_name(device: &Path, links: &str) -> String {
    let link = entries(links, "").into_iter().find(|link| link.canonicalize().is_ok_and(|target| target == device));
    format!("{}{}", device.display(), link.map(|link| format!(" ({})", link.display())).unwrap_or_default())
}

/// Only the chosen source's faults are problems: a board has many nodes that are no cameras.
fn cameras() -> Vec<Result<String>> {
    let describe = |path: PathBuf| {
        let facts = examine_camera(&path).map(|facts| match facts.choice {
            Ok(format) => format!("{}; would use {format}, of {}", facts.card, facts.formats.join(" ")),
            Err(reason) => format!("{}; {reason}", facts.card),
        });
        Ok(format!("{}: {}", lasting_name(&path, "/dev/v4l/by-id"), facts.unwrap_or_else(|error| error.to_string())))
    };
    or_none(entries("/dev", "video").into_iter().map(describe).collect())
}

fn source(address: &Address, config: &RunConfig) -> Result<String> {
    let opening = Opening { camera_format: config.camera_format.clone(), ..Opening::default() };
    let first_picture = || -> Result<(u32, u32)> {
        let mut source = address.open(&opening)?;
        // A camera's first frames are often bad.
        for _ in 0..30 {
            if let Ok(picture) = source.next_frame()?.context("it has no sound frames")?.to_rgb() {
                return Ok(picture.dimensions());
            }
        }
        anyhow::bail!("its frames are damaged; try another cable, or --camera-format")
    };
    let (width, height) = first_picture().with_context(|| address.to_string())?;
    Ok(format!("{address} gives {width}x{height} pictures"))
}

fn serial_ports(chosen: Option<&str>) -> Vec<Result<String>> {
    let ports = ["ttyUSB", "ttyACM", "ttyAMA", "ttyTHS"].into_iter().flat_map(|prefix| entries("/dev", prefix));
    let listed = ports.map(|port| Ok(lasting_name(&port, "/dev/serial/by-id")));
    let check = |port: &str| {
        ensure!(Path::new(port).exists(), "{port} is not there; plug it in, or check the path");
        let allowed = access(port, AccessFlags::R_OK | AccessFlags::W_OK).is_ok();
        ensure!(allowed, "{port}: permission denied; add this user to the dialout group, and log in again");
        Ok(format!("{port} can be opened"))
    };
    or_none(listed.chain(chosen.map(check)).collect())
}

fn or_none(found: Vec<Result<String>>) -> Vec<Result<String>> {
    if found.is_empty() { vec![Ok("none found".into())] } else { found }
}

fn model_files(config: &RunConfig, models: &ModelConfig) -> Vec<Result<String>> {
    let store = Store::new(models.folder.as_deref());
    let is_used = |role: &&Role| match **role {
        Role::Detector => config.source.is_some() && models.onnx_detector.is_none(),
        Role::Captioner => config.source.is_some(),
        role if role == models.smolvlm => models.captioner != CaptionerName::R3,
        role => matches!(models.translator, TranslatorChoice::Named(named) if named == role),
    };
    let verify = |&role: &Role| {
        let location = store.locate(role)?;
        verify_model(&store, role, models).map(|()| format!("{}: {location}", role.name()))
    };
    let mut outcomes: Vec<_> = Role::value_variants().iter().filter(is_used).map(verify).collect();
    if outcomes.iter().all(Result::is_ok) {
        let labels = |_| Attention::new(&config.interests, &detector_in(models.precision, models)?);
        let errors =
            [config.source.as_ref().map(labels).transpose().err(), translator_in(models.precision, models).err()];
        outcomes.extend(errors.into_iter().flatten().map(Err));
    }
    outcomes
}

/// Having none is no problem, unless it was asked for.
fn graphics(device: Option<Device>) -> Result<String> {
    if device == Some(Device::Cpu) {
        return Ok("not asked for".into());
    }
    match gpu::start_and_try() {
        Err(error) if error.is::<gpu::NoGpu>() && device != Some(Device::Cuda) => Ok(format!("none: {error}")),
        started => started.context("jhalak cannot use it (--device cpu does without it)"),
    }
}

fn speech(config: &RunConfig) -> Option<Result<String>> {
    let sound =
        (config.speech.speak || config.web.http.is_some()).then(|| config.speech.synthesize("झलक", &Stop::default()));
    Some(sound?.map(|_| "the speech program works".into()))
}

fn state_folder(folder: &Path) -> Result<String> {
    const LEAST_FREE_MB: u64 = 32;
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
    let writable = existing.is_dir() && access(existing, AccessFlags::W_OK).is_ok();
    ensure!(writable, "{} cannot be written; name another with --state-dir", folder.display());
    check_state(&folder).with_context(|| folder.display().to_string())?;
    let disk = nix::sys::statvfs::statvfs(existing)?;
    let free_mb = (disk.blocks_available() as f64 * disk.fragment_size() as f64 / 1e6) as u64;
    ensure!(free_mb >= LEAST_FREE_MB, "{} has only {free_mb} MB free; make room for the outbox", folder.display());
    Ok(format!("{}, {free_mb} MB free", folder.display()))
}

fn clock() -> Result<String> {
    let now = jiff::Timestamp::now();
    ensure!(
        now >= EARLIEST_TIME.parse()?,
        "it is {now:.0}, so event times will be wrong and TLS will fail; set it, or fit a clock battery"
    );
    Ok(format!("{now:.0}"))
}
