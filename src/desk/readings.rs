//! How the run is going, for the set-up page and the metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::event::Tags;

#[derive(Clone, Default, Serialize)]
pub struct Readings {
    pub stages: BTreeMap<&'static str, StageReading>,
    pub outputs: BTreeMap<&'static str, OutputReading>,
    /// Whether the motion gate let the last clip through.
    pub gate_open: bool,
    /// Where they were when the detector last ran.
    pub objects: Tags,
    pub watched_s: f64,
}

#[derive(Clone, Default, Serialize)]
pub struct StageReading {
    pub last_s: f64,
    pub total_s: f64,
    pub runs: u64,
}

#[derive(Clone, Default, Serialize)]
pub struct OutputReading {
    /// `None` while it works.
    pub problem: Option<String>,
    pub waiting: u64,
    pub dropped: u64,
}

impl Readings {
    pub fn time(&mut self, stage: &'static str, time: Duration) {
        let reading = self.stages.entry(stage).or_default();
        reading.last_s = time.as_secs_f64();
        reading.total_s += reading.last_s;
        reading.runs += 1;
    }

    pub fn output(&mut self, kind: &'static str) -> &mut OutputReading {
        self.outputs.entry(kind).or_default()
    }
}
