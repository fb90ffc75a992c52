//! When to speak: only when there is news, and not too often.

use std::time::Duration;

type Labels = Vec<&'static str>;

/// A caption that could be said.
pub struct Candidate<'a> {
    pub sentence: &'a str,
    pub labels: &'a [&'static str],
    /// Those of the labels whose coming or going overrides the cooldown.
    pub followed: &'a [&'static str],
    /// On the stream's clock.
    pub time: Duration,
}

#[derive(Default)]
pub struct Speech {
    /// Sorted, with repeats.
    labels: Option<Labels>,
    sentence: String,
    /// Each label as often as it has been seen at once since `sentence` was first said. An object that the detector
    /// loses and finds again is thus not a change of scene.
    seen_with_sentence: Labels,
    followed_with_sentence: Labels,
    quiet_until: Duration,
    held_back: bool,
}

impl Speech {
    /// Whether the kinds or numbers of objects differ from the last clip's.
    pub fn objects_are_news(&mut self, labels: &[&'static str]) -> bool {
        let mut sorted = labels.to_vec();
        sorted.sort_unstable();
        self.labels.replace(sorted) != self.labels
    }

    /// Whether the sentence differs from the last one or something new has come into view, and the cooldown allows it.
    pub fn is_due(&mut self, candidate: &Candidate) -> bool {
        let Candidate { sentence, labels, followed, time } = *candidate;
        let is_news = sentence != self.sentence || surplus(labels, &self.seen_with_sentence).is_some();
        let someone_left = self.followed_with_sentence.iter().any(|label| !followed.contains(label));
        let is_real_change = someone_left || surplus(followed, &self.followed_with_sentence).is_some();
        self.held_back = is_news && time < self.quiet_until && !is_real_change;
        is_news && !self.held_back
    }

    pub fn note_said(&mut self, candidate: &Candidate, cooldown: Duration) {
        if candidate.sentence != self.sentence {
            self.forget_sentence();
            candidate.sentence.clone_into(&mut self.sentence);
        }
        for (labels, seen) in
            [(candidate.labels, &mut self.seen_with_sentence), (candidate.followed, &mut self.followed_with_sentence)]
        {
            while let Some(label) = surplus(labels, seen) {
                seen.push(label);
            }
        }
        (self.quiet_until, self.held_back) = (candidate.time + cooldown, false);
    }

    pub fn has_sentence(&self) -> bool {
        !self.sentence.is_empty()
    }

    pub fn forget_sentence(&mut self) {
        *self = Self { labels: self.labels.take(), quiet_until: self.quiet_until, ..Self::default() };
    }

    /// Whether news that the cooldown held back can now be told. The scene may have gone still since.
    pub fn is_owed(&self, time: Duration) -> bool {
        self.held_back && time >= self.quiet_until
    }
}

/// A label of which there are more in `labels` than in `seen`.
fn surplus(labels: &[&'static str], seen: &[&'static str]) -> Option<&'static str> {
    let count = |labels: &[&str], label: &str| labels.iter().filter(|&&other| other == label).count();
    labels.iter().copied().find(|label| count(labels, label) > count(seen, label))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn says(speech: &mut Speech, cooldown_s: u64, (time_s, sentence, labels): (u64, &str, &[&'static str])) -> bool {
        let followed: Labels = labels.iter().copied().filter(|&label| label != "cup").collect();
        let candidate = Candidate { sentence, labels, followed: &followed, time: Duration::from_secs(time_s) };
        speech.is_due(&candidate).then(|| speech.note_said(&candidate, Duration::from_secs(cooldown_s))).is_some()
    }

    #[test]
    fn a_sentence_is_repeated_only_for_a_changed_scene() {
        let mut speech = Speech::default();
        assert!(says(&mut speech, 0, (0, "A", &["person", "cup"])));
        assert!(!says(&mut speech, 0, (0, "A", &["person"])));
        assert!(!says(&mut speech, 0, (0, "A", &["cup", "person"])));
        assert!(says(&mut speech, 0, (0, "A", &["cup", "person", "cup"])));
        assert!(says(&mut speech, 0, (0, "B", &["person"])));
        assert!(says(&mut speech, 0, (0, "A", &["person"])));
    }

    #[test]
    fn the_cooldown_holds_back_all_but_comings_and_goings_and_then_owes_what_it_held() {
        let mut speech = Speech::default();
        assert!(says(&mut speech, 10, (0, "walking", &["person"])));
        assert!(!says(&mut speech, 10, (2, "standing", &["person", "cup"])));
        assert_eq!([9, 10].map(|time_s| speech.is_owed(Duration::from_secs(time_s))), [false, true]);
        assert!(says(&mut speech, 10, (4, "standing", &["person", "dog"])));
        assert!(!speech.is_owed(Duration::from_secs(20)));
        assert!(says(&mut speech, 10, (6, "empty", &[])));
    }

    #[test]
    fn objects_are_news_at_first_and_when_their_counts_change() {
        let mut speech = Speech::default();
        let clips: [&[_]; 5] = [&[], &[], &["cup", "person"], &["person", "cup"], &["person", "cup", "cup"]];
        assert_eq!(clips.map(|labels| speech.objects_are_news(labels)), [true, false, true, false, true]);
    }
}
