//! Events: the only thing a sink knows. docs/events.md is their reference.

use std::time::Instant;

use serde::Serialize;

pub const SCHEMA: u32 = 1;
pub const MOST_TAGS: usize = 10;
pub type Tags = heapless::Vec<Tag, MOST_TAGS>;

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub schema: u32,
    #[serde(flatten)]
    pub body: Body,
    /// Shared by the events about one clip.
    pub id: String,
    pub seq: u64,
    pub device: String,
    /// RFC 3339, in UTC.
    pub time: String,
    pub start_s: f64,
    pub end_s: f64,
    /// The file that `describe` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub warnings: Vec<String>,
    /// A detailed caption of a moment that later news has overtaken. It is no longer what the camera sees.
    #[serde(skip)]
    pub is_overtaken: bool,
    /// The last caption no longer holds, and none follows: its subjects have left, or we are paused.
    #[serde(skip)]
    pub ends_caption: bool,
    #[serde(skip)]
    pub made_at: Instant,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    Objects {
        objects: Tags,
    },
    Caption {
        captioner: &'static str,
        en: String,
        hi: String,
        confidence: f32,
        objects: Tags,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        roles: Vec<WordRoles>,
    },
    Status {
        state: State,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ok,
    CannotSee,
    CameraLost,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tag {
    pub label: &'static str,
    pub label_hi: &'static str,
    pub score: f32,
    /// Left, top, right and bottom, from 0 to 1.
    #[serde(rename = "box")]
    pub bounds: [f32; 4],
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WordRoles {
    pub word: String,
    /// For each of the decoder's attention blocks, each head's row of the dictionary.
    pub blocks: Vec<Vec<usize>>,
}

impl Event {
    /// The English and Hindi, for an output that shows only the present. Both are empty when a caption ends.
    pub fn present_sentences(&self) -> Option<(&str, &str)> {
        self.body.sentences().filter(|_| !self.is_overtaken).or(self.ends_caption.then_some(("", "")))
    }

    /// The event as one line of JSON, without the line ending.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an event has only string keys")
    }
}

impl Body {
    /// The type, or for a status the state.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Objects { .. } => "objects",
            Self::Caption { .. } => "caption",
            Self::Status { state: State::Ok } => "ok",
            Self::Status { state: State::CannotSee } => "cannot_see",
            Self::Status { state: State::CameraLost } => "camera_lost",
        }
    }

    /// What is now in view, if this event says. A late detailed caption's objects are no news.
    pub fn news_of_objects(&self) -> Option<&[Tag]> {
        match self {
            Self::Objects { objects } => Some(objects),
            Self::Status { .. } => Some(&[]),
            Self::Caption { .. } => None,
        }
    }

    /// The English and Hindi to show a person. An `objects` event has no sentence.
    pub fn sentences(&self) -> Option<(&str, &str)> {
        match self {
            Self::Objects { .. } => None,
            Self::Caption { en, hi, .. } => Some((en, hi)),
            Self::Status { state: State::Ok } => Some(("The camera can see.", "कैमरा देख पा रहा है।")),
            Self::Status { state: State::CannotSee } => Some(("The camera cannot see.", "कैमरा कुछ देख नहीं पा रहा है।")),
            Self::Status { state: State::CameraLost } => Some(("The camera is lost.", "कैमरे से संपर्क टूट गया है।")),
        }
    }
}
