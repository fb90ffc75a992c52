//! When to speak: only when there is news.

#[derive(Default)]
pub struct Speech {
    /// Sorted, with repeats.
    labels: Option<Vec<&'static str>>,
    sentence: String,
    /// Each label as often as it has been seen at once since `sentence` was first said. An object that the detector
    /// loses and finds again is thus not a change of scene.
    seen_with_sentence: Vec<&'static str>,
}

impl Speech {
    /// Whether the kinds or numbers of objects differ from the last clip's.
    pub fn objects_are_news(&mut self, labels: &[&'static str]) -> bool {
        let mut sorted = labels.to_vec();
        sorted.sort_unstable();
        self.labels.replace(sorted) != self.labels
    }

    /// Whether the sentence differs from the last one, or something new has come into view since.
    pub fn sentence_is_news(&mut self, sentence: &str, labels: &[&'static str]) -> bool {
        let mut news = sentence != self.sentence;
        if news {
            sentence.clone_into(&mut self.sentence);
            self.seen_with_sentence.clear();
        }
        for &label in labels {
            let count = |labels: &[&str]| labels.iter().filter(|&&other| other == label).count();
            if count(labels) > count(&self.seen_with_sentence) {
                self.seen_with_sentence.push(label);
                news = true;
            }
        }
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_is_repeated_only_for_a_changed_scene() {
        let mut speech = Speech::default();
        assert!(speech.sentence_is_news("A", &["person", "cup"]));
        assert!(!speech.sentence_is_news("A", &["person"]));
        assert!(!speech.sentence_is_news("A", &["cup", "person"]));
        assert!(speech.sentence_is_news("A", &["cup", "person", "cup"]));
        assert!(speech.sentence_is_news("B", &["person"]));
        assert!(speech.sentence_is_news("A", &["person"]));
    }

    #[test]
    fn objects_are_news_at_first_and_when_their_counts_change() {
        let mut speech = Speech::default();
        let clips: [&[_]; 5] = [&[], &[], &["cup", "person"], &["person", "cup"], &["person", "cup", "cup"]];
        assert_eq!(clips.map(|labels| speech.objects_are_news(labels)), [true, false, true, false, true]);
    }
}
