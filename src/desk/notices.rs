//! What staff want shown and spoken ahead of captions, for a while.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::sync::lock;

const MOST_STANDING: usize = 8;
const MOST_TEXT_BYTES: usize = 300;
const DEFAULT_LIFE_S: f64 = 300.0;
const LONGEST_LIFE_S: f64 = 86_400.0;

/// A notice as staff send it. A misspelt expiry must not pass for the default.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Posting {
    #[serde(default)]
    pub en: String,
    /// A later notice with the same id replaces this one. By default it is the English.
    pub id: Option<serde_json::Value>,
    /// Zero withdraws it.
    pub expires_in_s: Option<f64>,
}

impl Posting {
    pub fn life(&self) -> Result<Duration> {
        let life_s = self.expires_in_s.unwrap_or(DEFAULT_LIFE_S);
        ensure!((0.0..=LONGEST_LIFE_S).contains(&life_s), "expires_in_s takes 0 to {LONGEST_LIFE_S}");
        let fits = self.en.len() <= MOST_TEXT_BYTES && (life_s == 0.0 || !self.en.trim().is_empty());
        ensure!(fits, "a notice takes 1 to {MOST_TEXT_BYTES} bytes of text in \"en\"");
        Ok(Duration::from_secs_f64(life_s))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Notice {
    /// New for each posting, so that one sent again is spoken again.
    pub number: u32,
    pub en: String,
    pub hi: String,
    #[serde(skip)]
    id: serde_json::Value,
    #[serde(skip)]
    expires_at: Instant,
}

#[derive(Default)]
pub struct Notices(Mutex<Vec<Notice>>);

impl Notices {
    pub fn post(&self, posting: &Posting, hindi: &str) -> Result<()> {
        let (id, life) = (posting.id.clone().unwrap_or_else(|| posting.en.as_str().into()), posting.life()?);
        let (mut standing, now) = (lock(&self.0), Instant::now());
        standing.retain(|notice| notice.id != id && notice.expires_at > now);
        if !life.is_zero() {
            ensure!(standing.len() < MOST_STANDING, "{MOST_STANDING} notices are standing; withdraw one first");
            let (en, hi) = (posting.en.clone(), hindi.into());
            standing.push(Notice { number: fastrand::u32(..), en, hi, id, expires_at: now + life });
        }
        Ok(())
    }

    /// Oldest first.
    pub fn standing(&self) -> Vec<Notice> {
        lock(&self.0).iter().filter(|notice| notice.expires_at > Instant::now()).cloned().collect()
    }
}
