//! Prometheus's text format.

use std::fmt::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::{MOST_STREAMS, Site};
use crate::desk::OutputReading;
use crate::event::State as CameraState;
use crate::sync::lock;

pub const EVENT_NAMES: [&str; 5] = ["objects", "caption", "ok", "cannot_see", "camera_lost"];

pub async fn metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    let (view, readings, tally) = (site.view.borrow().clone(), site.desk.readings().clone(), lock(&site.tally).clone());
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
        writeln!(text, "# HELP jhalak_{name} {help}\n# TYPE jhalak_{name} {kind}").ok();
        samples.into_iter().try_for_each(|(suffix, value)| writeln!(text, "jhalak_{name}{suffix} {value}")).ok();
    };
    let label = |key: &str, value: &str| format!("{{{key}=\"{value}\"}}");
    let alone = |value: f64| vec![(String::new(), value)];
    let outputs = |value: fn(&OutputReading) -> u64| {
        readings.outputs.iter().map(|(kind, output)| (label("output", kind), value(output) as f64)).collect()
    };
    let events =
        EVENT_NAMES.map(|name| (label("type", name), tally.events.get(name).map_or(0.0, |&count| count as f64)));
    let states = [CameraState::Ok, CameraState::CannotSee, CameraState::CameraLost].into_iter().zip(&EVENT_NAMES[2..]);
    let states = states.map(|(state, name)| (label("state", name), f64::from(view.camera == Some(state))));
    let stages = readings.stages.iter().flat_map(|(name, stage)| {
        [("_sum", stage.total_s), ("_count", stage.runs as f64)]
            .map(|(part, value)| (part.to_owned() + &label("stage", name), value))
    });
    family("build_info", "gauge", "The version.", vec![(label("version", env!("CARGO_PKG_VERSION")), 1.0)]);
    family("events_total", "counter", "Events, with statuses by their state.", events.into());
    family("last_caption_timestamp_seconds", "gauge", "When the last caption came.", alone(tally.last_caption_s));
    family("camera_state", "gauge", "1 for the camera's present state.", states.collect());
    family("paused", "gauge", "1 while paused.", alone(view.paused.into()));
    family(
        "stage_seconds",
        "summary",
        "Time in each stage; latency is from a clip's end to its caption.",
        stages.collect(),
    );
    family("output_up", "gauge", "1 while an output works.", outputs(|output| output.problem.is_none().into()));
    family("output_waiting_events", "gauge", "Events not yet delivered.", outputs(|output| output.waiting));
    family(
        "output_dropped_events_total",
        "counter",
        "Events dropped for want of room.",
        outputs(|output| output.dropped),
    );
    family(
        "open_streams",
        "gauge",
        "Readers of /api/events.",
        alone((MOST_STREAMS - site.streams.available_permits()) as f64),
    );
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text)
}
