//! Which of the detector's objects the user cares about.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::config::{Interests, Zones};
use crate::vision::{Detector, Object};

pub struct Attention {
    zones: Zones,
    /// Empty means everything.
    wanted: Vec<&'static str>,
    pub cooldown: Duration,
}

impl Attention {
    pub fn new(interests: &Interests, detector: &Detector) -> Result<Self> {
        let known = |name: &String| {
            let advice = "use its labels, such as person, car or dog";
            detector.label(name).with_context(|| format!("--only: the detector does not know {name:?}; {advice}"))
        };
        let wanted = interests.labels.iter().map(known).collect::<Result<_>>()?;
        Ok(Self { zones: interests.framing.zones.clone(), wanted, cooldown: interests.cooldown })
    }

    /// Whether the captioner is told of it. Unwanted things that cannot move stay, as the setting.
    pub fn notices(&self, object: &Object) -> bool {
        self.is_in_zone(object) && (self.reports(object) || !object.class.can_move())
    }

    pub fn is_in_zone(&self, object: &Object) -> bool {
        self.zones.include(object.rect.x, object.rect.y)
    }

    pub fn reports(&self, object: &Object) -> bool {
        self.wanted.is_empty() || self.wanted.contains(&object.class.label)
    }

    /// Whether its coming or going is a real change, which overrides the cooldown.
    pub fn follows(&self, object: &Object) -> bool {
        if self.wanted.is_empty() { object.class.can_move() } else { self.reports(object) }
    }

    /// With a wish list or zones, a view that holds nothing wanted is not worth a sentence.
    pub fn is_choosy(&self) -> bool {
        !self.wanted.is_empty() || !self.zones.cover_everything()
    }
}
