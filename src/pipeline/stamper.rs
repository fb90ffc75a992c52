//! Gives each event its number, id and time.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::event::{Body, Event, SCHEMA};

const SEQUENCE_FILE: &str = "sequence.json";
const STATE_FORMAT: u32 = 1;
/// Numbers are reserved on disk before use, many at a time to spare the SD card. A restart skips the unused ones.
const RESERVED_NUMBERS: u64 = 1000;

#[derive(Serialize, Deserialize)]
struct Sequence {
    format: u32,
    next: u64,
}

/// What the events about one clip share.
pub struct Moment {
    number: u64,
    span: Range<Duration>,
}

pub struct Stamper {
    device: String,
    wall_clock: fn() -> Timestamp,
    state_folder: Option<PathBuf>,
    numbers: Range<u64>,
    run_id: u64,
    moments: u64,
    /// The latest moment at which something was said, or everything left the view.
    present: u64,
}

impl Stamper {
    /// Without a state folder, numbers start from 1.
    pub fn new(device: &str, state_folder: Option<&Path>, wall_clock: fn() -> Timestamp) -> Result<Self> {
        Ok(Self {
            device: device.into(),
            wall_clock,
            state_folder: state_folder.map(Path::to_owned),
            numbers: state_folder.map_or(Ok(1..u64::MAX), reserve)?,
            // Random, because a board without a battery starts at the same wall time again and again.
            run_id: RandomState::new().hash_one(device),
            moments: 0,
            present: 0,
        })
    }

    pub fn moment(&mut self, span: Range<Duration>) -> Moment {
        self.moments += 1;
        Moment { number: self.moments, span }
    }

    pub fn stamp(&mut self, moment: &Moment, body: Body, warnings: Vec<String>) -> Result<Event> {
        if let Some(folder) = self.state_folder.as_deref().filter(|_| self.numbers.is_empty()) {
            self.numbers = reserve(folder)?;
        }
        if body.news_of_objects().is_none_or(<[_]>::is_empty) {
            self.present = self.present.max(moment.number);
        }
        let seconds = |time: Duration| time.as_millis() as f64 / 1000.0;
        Ok(Event {
            schema: SCHEMA,
            body,
            id: format!("{:016x}-{}", self.run_id, moment.number),
            seq: self.numbers.next().context("event numbers have run out; use a new --state-dir")?,
            device: self.device.clone(),
            time: format!("{:.3}", (self.wall_clock)()),
            start_s: seconds(moment.span.start),
            end_s: seconds(moment.span.end),
            file: None,
            warnings,
            is_overtaken: moment.number < self.present,
            ends_caption: false,
            made_at: Instant::now(),
        })
    }
}

/// Fails if `run` would refuse what is in the folder.
pub(super) fn check_state(folder: &Path) -> Result<()> {
    read_sequence(&folder.join(SEQUENCE_FILE)).map(drop)
}

fn read_sequence(path: &Path) -> Result<Sequence> {
    let stored = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Sequence { format: STATE_FORMAT, next: 1 },
        bytes => {
            serde_json::from_slice(&bytes?).context("sequence.json is damaged; deleting it restarts `seq` from 1")?
        }
    };
    ensure!(stored.format == STATE_FORMAT, "sequence.json is from a newer jhalak");
    Ok(stored)
}

fn reserve(folder: &Path) -> Result<Range<u64>> {
    let attempt = || -> Result<Range<u64>> {
        fs::create_dir_all(folder)?;
        let (lock, path) = (File::open(folder)?, folder.join(SEQUENCE_FILE));
        lock.lock()?;
        let stored = read_sequence(&path)?;
        let (next, partial) = (stored.next.saturating_add(RESERVED_NUMBERS), path.with_extension("partial"));
        let bytes = serde_json::to_vec(&Sequence { next, ..stored })?;
        let write = |mut file: File| file.write_all(&bytes).and_then(|()| file.sync_all());
        match File::create(&partial).and_then(write) {
            // A full disk still has room in the file's own block, and a write this small is not torn.
            Err(error) if error.kind() == ErrorKind::StorageFull && path.exists() => {
                write(File::options().write(true).open(&path)?)?;
            }
            written => written.and_then(|()| fs::rename(partial, &path))?,
        }
        lock.sync_all()?;
        Ok(stored.next..next)
    };
    attempt()
        .with_context(|| format!("cannot keep state in {} (name another folder with --state-dir)", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::State;

    fn stamp(stamper: &mut Stamper) -> Event {
        let moment = stamper.moment(Duration::ZERO..Duration::from_secs(2));
        stamper.stamp(&moment, Body::Status { state: State::Ok }, vec![]).unwrap()
    }

    #[test]
    fn numbers_and_ids_are_never_reused_even_with_a_stopped_clock() {
        let folder = tempfile::tempdir().unwrap();
        let start = || Stamper::new("door", Some(folder.path()), || Timestamp::UNIX_EPOCH).unwrap();
        let (mut first, mut second) = (start(), start());
        let mut events: Vec<_> = (0..1500).flat_map(|_| [stamp(&mut first), stamp(&mut second)]).collect();
        let after_restart = stamp(&mut start());
        assert!(events.iter().all(|event| event.seq < after_restart.seq));
        assert_eq!(after_restart.time, "1970-01-01T00:00:00.000Z");
        events.sort_by_key(|event| event.seq);
        assert!(events.is_sorted_by(|a, b| a.seq < b.seq));
        events.sort_by(|a, b| a.id.cmp(&b.id));
        assert!(events.is_sorted_by(|a, b| a.id < b.id));
    }

    #[test]
    fn what_is_said_of_an_earlier_moment_is_overtaken() {
        let mut stamper = Stamper::new("door", None, Timestamp::now).unwrap();
        let [earlier, later] = [(); 2].map(|()| stamper.moment(Duration::ZERO..Duration::ZERO));
        let is_overtaken =
            |moment| stamper.stamp(moment, Body::Status { state: State::Ok }, vec![]).unwrap().is_overtaken;
        assert_eq!([&earlier, &earlier, &later, &earlier].map(is_overtaken), [false, false, false, true]);
    }

    #[test]
    fn damaged_state_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("sequence.json"), "{").unwrap();
        let error = Stamper::new("door", Some(folder.path()), Timestamp::now).err().unwrap();
        assert!(format!("{error:#}").contains("damaged"));
        assert_eq!(fs::read(folder.path().join("sequence.json")).unwrap(), b"{");
    }
}
