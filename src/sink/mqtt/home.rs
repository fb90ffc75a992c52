//! What Home Assistant is told: the device's entities, their state, and what has just happened.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::topics::Topics;
use crate::event::{Body, Event, State, Tag};
use crate::text;

/// Home Assistant drops a longer state.
const MOST_STATE_CODE_POINTS: usize = 255;
/// These get a sensor each. Every label is an attribute of the total.
const COUNTED: [(&str, &str); 4] = [("person", "People"), ("car", "Cars"), ("dog", "Dogs"), ("cat", "Cats")];

/// The retained message that the sensors read. Nothing is known before the first event.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Latest {
    /// Short enough to be states. `caption` has them whole.
    en: Option<String>,
    hi: Option<String>,
    caption: BTreeMap<&'static str, String>,
    counts: BTreeMap<&'static str, usize>,
    camera: Option<State>,
    pub paused: bool,
    pub dropped: u64,
}

impl Latest {
    pub fn update(&mut self, event: &Event) {
        if let Some(objects) = event.body.news_of_objects() {
            self.counts = counts(objects);
            self.camera = Some(if let Body::Status { state } = event.body { state } else { State::Ok });
        }
        if let Some((english, hindi)) = event.present_sentences() {
            let cut = |text| text::whole_syllables(text, |start| start.chars().count() <= MOST_STATE_CODE_POINTS);
            (self.en, self.hi) = (Some(cut(english).into()), Some(cut(hindi).into()));
            self.caption = [("en", english.into()), ("hi", hindi.into()), ("time", event.time.clone())].into();
        }
    }
}

fn counts(objects: &[Tag]) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    objects.iter().for_each(|tag| *counts.entry(tag.label).or_default() += 1);
    counts
}

/// The message that fires the event entity.
pub fn happening(event: &Event) -> String {
    let mut message = match &event.body {
        Body::Objects { objects } => json!({"event_type": "objects", "counts": counts(objects)}),
        Body::Caption { en, hi, objects, .. } => {
            json!({"event_type": "caption", "en": en, "hi": hi, "counts": counts(objects)})
        }
        Body::Status { state } => json!({"event_type": state}),
    };
    message["seq"] = event.seq.into();
    message.to_string()
}

/// The topic, and the message.
pub fn discovery(prefix: &str, name: &str, topics: &Topics) -> (String, String) {
    // Ids are ASCII, and names that differ only in other letters must not share one.
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    let id = format!("jhalak_{letters}_{}", hex::encode(&Sha256::digest(name)[..4]));
    let sensor = |name: &str, value: &str, more: Value| {
        let template = format!("{{{{ {value} }}}}");
        joined(
            json!({"platform": "sensor", "name": name, "state_topic": topics.state, "value_template": template}),
            more,
        )
    };
    let attributes = |key: &str| {
        let template = format!("{{{{ value_json.{key} | tojson }}}}");
        json!({"json_attributes_topic": topics.state, "json_attributes_template": template})
    };
    let states = [State::Ok, State::CannotSee, State::CameraLost];
    let measured = || json!({"state_class": "measurement"});
    let mut components = BTreeMap::from([
        ("english", sensor("Caption", "value_json.en", attributes("caption"))),
        ("hindi", sensor("Hindi caption", "value_json.hi", attributes("caption"))),
        ("objects", sensor("Objects", "value_json.counts.values() | sum", joined(attributes("counts"), measured()))),
        ("camera", sensor("Camera", "value_json.camera", json!({"device_class": "enum", "options": states}))),
        ("dropped", sensor("Dropped events", "value_json.dropped", json!({"entity_category": "diagnostic"}))),
        ("describe", json!({"platform": "button", "name": "Describe now", "command_topic": topics.describe})),
    ]);
    components.extend(
        COUNTED.map(|(label, name)| (label, sensor(name, &format!("value_json.counts.get('{label}', 0)"), measured()))),
    );
    let event_types = json!(["objects", "caption", states[0], states[1], states[2]]);
    let event =
        json!({"platform": "event", "name": "Event", "state_topic": topics.happened, "event_types": event_types});
    let switch = json!({"platform": "switch", "command_topic": topics.pause});
    components.extend([("event", event), ("pause", sensor("Pause", "'ON' if value_json.paused else 'OFF'", switch))]);
    for (key, component) in &mut components {
        component["unique_id"] = format!("{id}_{key}").into();
    }
    let version = env!("CARGO_PKG_VERSION");
    let message = json!({
        "device": {"identifiers": [id], "name": name, "model": "jhalak", "sw_version": version},
        "origin": {"name": "jhalak", "sw_version": version},
        "availability_topic": topics.available,
        "components": components,
    });
    (format!("{prefix}/device/{id}/config"), message.to_string())
}

fn joined(mut object: Value, more: Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
    object
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::pipeline::Stamper;

    #[test]
    fn a_state_is_cut_to_255_code_points_on_a_syllable_and_its_attribute_is_whole() {
        let mut stamper = Stamper::new("door", None, jiff::Timestamp::now).unwrap();
        let moment = stamper.moment(Duration::ZERO..Duration::ZERO);
        // The first two have four code points a syllable.
        for (hindi, kept) in [("त्रि".repeat(64), 252), ("त्रि".repeat(150), 252), ("क्ष".repeat(85), 255)]
        {
            let (en, objects, roles) = Default::default();
            let body = Body::Caption { captioner: "r3", en, hi: hindi.clone(), confidence: 1.0, objects, roles };
            let mut latest = Latest::default();
            latest.update(&stamper.stamp(&moment, body, vec![]).unwrap());
            assert_eq!((latest.hi.unwrap().chars().count(), &latest.caption["hi"]), (kept, &hindi));
        }
    }

    #[test]
    fn hindi_names_get_different_ascii_ids() {
        let [shop, home] = ["दुकान 1", "घर 1"].map(|name| discovery("homeassistant", name, &Topics::of(name)).0);
        assert!(shop != home && shop.chars().all(|c| c.is_ascii_alphanumeric() || "/_".contains(c)), "{shop}");
    }
}
