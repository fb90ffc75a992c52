//! Events that the broker has not yet acknowledged, on disk.
//!
//! To spare an SD card there is one commit for each event. Acknowledged ones are removed with the next commit, so a
//! crash can only repeat an event.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

const FORMAT: u64 = 1;
/// Each event's JSON, by its place in line.
const EVENTS: TableDefinition<u64, &str> = TableDefinition::new("events");
const FACTS: TableDefinition<&str, u64> = TableDefinition::new("facts");
const CACHE_BYTES: usize = 1 << 20;
/// While the disk fails, this many wait in memory, so that a broker that is up misses none.
const MOST_UNSAVED: usize = 256;
/// Bounds what a crash during a long replay repeats.
const MOST_UNSAVED_ACKNOWLEDGEMENTS: u64 = 256;
const SAVE_RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub struct Letter {
    /// `None` if it is not on disk.
    place: Option<u64>,
    pub payload: String,
}

pub struct Outbox {
    path: PathBuf,
    most_events: u64,
    /// `None` while the disk refuses even to open it.
    database: Option<Database>,
    /// The unacknowledged places on disk. `None` until the file has been read.
    saved: Option<Range<u64>>,
    /// Newer than any that is saved.
    unsaved: VecDeque<String>,
    unsaved_acknowledgements: u64,
    failed_at: Option<Instant>,
    /// Since the outbox was made.
    pub dropped: u64,
}

impl Outbox {
    pub fn open(path: &Path, most_events: u64) -> Result<Self> {
        let (unsaved, unsaved_acknowledgements, dropped) = Default::default();
        let (path, database, saved, failed_at) = (path.to_owned(), None, None, None);
        let mut outbox =
            Self { path, most_events, database, saved, unsaved, unsaved_acknowledgements, failed_at, dropped };
        let opened = outbox.load().or_else(|error| match error.downcast_ref() {
            Some(redb::Error::DatabaseAlreadyOpen) => {
                bail!("another jhalak is using it; give each its own --name or --state-dir")
            }
            Some(redb::Error::Io(cause))
                if matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::FileTooLarge) =>
            {
                outbox.fail(&error);
                Ok(())
            }
            Some(redb::Error::Io(cause))
                if !matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
            {
                Err(error)
            }
            Some(redb::Error::Corrupted(_) | redb::Error::Io(_)) => outbox.set_aside(&error),
            _ => Err(error),
        });
        opened.with_context(|| format!("cannot use the outbox {}", outbox.path.display()))?;
        Ok(outbox)
    }

    /// On return the event is on disk, unless the disk is failing.
    pub fn push(&mut self, payload: String) {
        let dropped_before = self.dropped;
        self.unsaved.push_back(payload);
        self.save();
        if self.unsaved.len() > MOST_UNSAVED {
            self.unsaved.pop_front();
            self.dropped += 1;
        }
        if self.dropped != dropped_before && (self.dropped.is_power_of_two() || self.dropped.is_multiple_of(1000)) {
            log::warn!("the MQTT outbox is full: {} events dropped so far", self.dropped);
        }
    }

    pub fn oldest(&mut self) -> Option<Letter> {
        let read = |(database, place): (&Database, u64)| -> Result<String> {
            Ok(database.begin_read()?.open_table(EVENTS)?.get(place)?.context("an event is missing")?.value().into())
        };
        let place = self.saved.clone().and_then(|mut places| places.next());
        match self.database.as_ref().zip(place).map(read) {
            Some(Ok(payload)) => return Some(Letter { place, payload }),
            Some(Err(error)) => self.fail(&error),
            None => {}
        }
        self.unsaved.front().map(|payload| Letter { place: None, payload: payload.clone() })
    }

    pub fn acknowledge(&mut self, letter: &Letter) {
        match (letter.place, &mut self.saved) {
            (Some(place), Some(saved)) => saved.start = saved.start.max(place + 1),
            _ => self.unsaved.retain(|payload| *payload != letter.payload),
        }
        self.unsaved_acknowledgements += 1;
        if self.unsaved_acknowledgements >= MOST_UNSAVED_ACKNOWLEDGEMENTS {
            self.save();
        }
    }

    pub fn waiting(&self) -> u64 {
        self.saved.as_ref().map_or(0, |saved| saved.end - saved.start) + self.unsaved.len() as u64
    }

    pub fn is_full(&self) -> bool {
        self.waiting() >= self.most_events || self.unsaved.len() >= MOST_UNSAVED
    }

    fn save(&mut self) {
        if self.failed_at.is_some_and(|failed_at| failed_at.elapsed() < SAVE_RETRY_INTERVAL) {
            return;
        }
        match self.commit() {
            Ok(()) if self.failed_at.take().is_some() => log::info!("the MQTT outbox is on disk again"),
            Ok(()) => {}
            Err(error) => self.fail(&error),
        }
    }

    /// Returns how many events were in memory only, and are now lost.
    pub fn close(&mut self) -> usize {
        self.commit().ok();
        self.database = None;
        self.unsaved.len()
    }

    fn commit(&mut self) -> Result<()> {
        if self.database.is_none() {
            self.load()?;
        }
        let (database, saved) = self.database.as_ref().zip(self.saved.as_ref()).context("it is not open")?;
        let end = saved.end + self.unsaved.len() as u64;
        let start = saved.start.max(end.saturating_sub(self.most_events));
        let (dropped, transaction) = (self.dropped + start - saved.start, database.begin_write()?);
        {
            let mut events = transaction.open_table(EVENTS)?;
            for (place, payload) in (saved.end..).zip(&self.unsaved) {
                events.insert(place, payload.as_str())?;
            }
            events.retain_in(..start, |_, _| false)?;
            let mut facts = transaction.open_table(FACTS)?;
            for (name, value) in [("format", FORMAT), ("dropped", dropped)] {
                facts.insert(name, value)?;
            }
        }
        transaction.commit()?;
        (self.saved, self.dropped, self.unsaved_acknowledgements) = (Some(start..end), dropped, 0);
        self.unsaved.clear();
        Ok(())
    }

    fn load(&mut self) -> Result<()> {
        let read = || -> Result<_, redb::Error> {
            let mut builder = Database::builder();
            let database = builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true).create(&self.path)?;
            // Never committed: only this kind of transaction opens a table that does not exist yet.
            let transaction = database.begin_write()?;
            let (events, facts) = (transaction.open_table(EVENTS)?, transaction.open_table(FACTS)?);
            let fact = |name| facts.get(name).map(|value| value.map_or(0, |value| value.value()));
            let ends = events.first()?.zip(events.last()?).map(|(first, last)| first.0.value()..last.0.value() + 1);
            Ok((ends.unwrap_or_default(), [fact("format")?, fact("dropped")?], database))
        };
        let (places, [format, dropped], database) = read()?;
        ensure!(format <= FORMAT, "it is from a newer jhalak");
        if self.saved.is_none() {
            (self.saved, self.dropped) = (Some(places), self.dropped + dropped);
        }
        self.database = Some(database);
        Ok(())
    }

    /// The store refuses all work after an error, until it is opened again.
    fn fail(&mut self, error: &anyhow::Error) {
        if self.failed_at.replace(Instant::now()).is_none() {
            let path = self.path.display();
            log::error!("cannot write the outbox {path} ({error:#}); events wait in memory until the disk has room");
        }
        self.database = None;
        self.load().ok();
    }

    /// A device that nobody attends must start even so.
    fn set_aside(&mut self, error: &anyhow::Error) -> Result<()> {
        let names = (1..).map(|number| self.path.with_extension(format!("damaged-{number}")));
        let aside = names.into_iter().find(|path| !path.exists()).context("no name is free")?;
        std::fs::rename(&self.path, &aside)?;
        log::error!("the outbox is damaged ({error:#}); it is kept as {}, and a new one is started", aside.display());
        // How many is not known, but it must not pass for none.
        self.dropped += 1;
        self.load()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn drain(outbox: &mut Outbox) -> Vec<String> {
        std::iter::from_fn(|| outbox.oldest().inspect(|letter| outbox.acknowledge(letter))).map(|l| l.payload).collect()
    }

    #[test]
    fn a_full_outbox_drops_the_oldest_and_remembers_the_count() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Outbox::open(&folder.path().join("outbox"), 3).unwrap();
        let mut outbox = open();
        ["a", "b", "c", "d", "e"].into_iter().for_each(|payload| outbox.push(payload.into()));
        assert!(Outbox::open(&folder.path().join("outbox"), 3).is_err());
        outbox.close();
        let mut outbox = open();
        assert_eq!((drain(&mut outbox).concat(), outbox.dropped), ("cde".into(), 2));
        outbox.close();
        assert_eq!(open().waiting(), 0);
    }

    #[test]
    fn a_torn_last_write_loses_nothing_before_it() {
        let folder = tempfile::tempdir().unwrap();
        let [path, torn_path] = ["outbox", "torn"].map(|name| folder.path().join(name));
        let (mut outbox, payloads) =
            (Outbox::open(&path, 99).unwrap(), Vec::from_iter((0..30).map(|n| format!("{n:900}"))));
        payloads[..29].iter().for_each(|payload| outbox.push(payload.clone()));
        let before = fs::read(&path).unwrap();
        outbox.push(payloads[29].clone());
        let (after, mut random, mut rolled_back) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(1), 0);
        for _ in 0..30 {
            // Each sector reached the disk, or did not.
            let mut torn = after.clone();
            let sectors = torn.chunks_mut(512).zip(before.chunks(512));
            sectors.filter(|_| random.u8(..8) == 0).for_each(|(new, old)| new.copy_from_slice(old));
            fs::write(&torn_path, torn).unwrap();
            let found = drain(&mut Outbox::open(&torn_path, 99).unwrap());
            assert!(found == payloads || found == payloads[..29], "{}", found.len());
            rolled_back += payloads.len() - found.len();
        }
        assert!(rolled_back > 0);
    }

    #[test]
    fn a_ruined_file_is_set_aside_and_a_newer_one_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("outbox.redb");
        fs::write(&path, [7; 9000]).unwrap();
        assert_eq!(Outbox::open(&path, 9).unwrap().dropped, 1);
        assert_eq!(fs::read(folder.path().join("outbox.damaged-1")).unwrap(), [7; 9000]);

        let database = Database::open(&path).unwrap();
        let transaction = database.begin_write().unwrap();
        transaction.open_table(FACTS).unwrap().insert("format", FORMAT + 1).unwrap();
        transaction.commit().unwrap();
        drop(database);
        assert!(format!("{:#}", Outbox::open(&path, 9).err().unwrap()).contains("newer jhalak"));
    }
}
