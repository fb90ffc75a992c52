//! Chooses among the decoder's sentences the one that claims what it believes, and no more.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Object;
use crate::engine::search::Hypothesis;

/// Taken from a word's logit. It is not barred outright, because the detector misses things.
const UNSEEN_PENALTY: f32 = 4.0;
/// Of all the sentences' probability. One with less may claim little only because it is broken: "This is view."
const LEAST_SHARE: f32 = 0.01;

/// What the words of a vocabulary mean.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Meanings {
    /// What a word asserts, if not just itself: nothing for "a", and both "kitchen" and "indoors" for "kitchen".
    pub claims: BTreeMap<String, Vec<String>>,
    /// The detector's classes that a word can name.
    pub classes: BTreeMap<String, Vec<String>>,
    /// The probability above which a claim is worth making.
    pub least_belief: f32,
}

impl Meanings {
    /// For each word, what to take from its logit for naming a class that was not seen.
    pub fn penalties(&self, words: &[String], objects: &[Object]) -> Vec<f32> {
        let unseen =
            |labels: &Vec<String>| !objects.iter().any(|object| labels.iter().any(|l| l == object.class.label));
        words.iter().map(|word| if self.classes.get(word).is_some_and(unseen) { UNSEEN_PENALTY } else { 0.0 }).collect()
    }

    /// The sentence whose claims are best believed, and the probability of the sentences that bear all of them out.
    pub fn choose<'a>(&self, words: &[String], sentences: &'a [Hypothesis]) -> Option<(&'a Hypothesis, f32)> {
        let claims_of = |sentence: &Hypothesis| -> BTreeSet<&String> {
            let of_word = |&id: &usize| self.claims.get(&words[id]).map_or(&words[id..=id], Vec::as_slice);
            sentence.tokens.iter().flat_map(of_word).collect()
        };
        let weighed: Vec<_> = sentences.iter().map(|s| (claims_of(s), s.log_probability.exp())).collect();
        let support = |claims: &BTreeSet<&String>| -> f32 {
            weighed.iter().filter(|(other, _)| other.is_superset(claims)).map(|(_, probability)| probability).sum()
        };
        let total = support(&BTreeSet::new());
        let worth = |(claims, probability): &(BTreeSet<&String>, f32)| {
            let gains = claims.iter().map(|&claim| support(&[claim].into()) / total - self.least_belief);
            // Of two wordings of the same claims, the likelier wins.
            gains.sum::<f32>() + 1e-3 * probability
        };
        let is_sound = |&index: &usize| {
            let starts_again =
                sentences[index].tokens.iter().skip(1).any(|&id| words[id].starts_with(char::is_uppercase));
            weighed[index].1 >= LEAST_SHARE * total && !starts_again
        };
        let worths = (0..sentences.len()).filter(is_sound).map(|index| (index, worth(&weighed[index])));
        let (best, _) = worths.max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((&sentences[best], support(&weighed[best].0).min(1.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vision::classes;

    fn words() -> Vec<String> {
        ["person", "sitting", "standing", "lying", "kitchen", "bathroom", "indoors", "cup", "The"]
            .map(String::from)
            .to_vec()
    }

    fn meanings() -> Meanings {
        let text = r#"{"claims": {"kitchen": ["kitchen", "indoors"], "bathroom": ["bathroom", "indoors"]},
            "classes": {"cup": ["cup"], "person": ["person"]}, "least_belief": 0.5}"#;
        serde_json::from_str(text).unwrap()
    }

    fn choose(sentences: &[(&str, f32)]) -> (String, f32) {
        let words = words();
        let hypothesis = |&(text, probability): &(&str, f32)| Hypothesis {
            tokens: text.split(' ').map(|word| words.iter().position(|known| known == word).unwrap()).collect(),
            log_probability: probability.ln(),
            ended: true,
        };
        let sentences: Vec<_> = sentences.iter().map(hypothesis).collect();
        let (best, confidence) = meanings().choose(&words, &sentences).unwrap();
        (best.tokens.iter().map(|&id| &*words[id]).collect::<Vec<_>>().join(" "), (100.0 * confidence).round())
    }

    #[test]
    fn a_doubtful_detail_gives_way_to_what_the_rivals_share() {
        let sentences = [
            ("person sitting kitchen", 0.4),
            ("person sitting bathroom", 0.3),
            ("person sitting indoors", 0.1),
            ("person lying", 0.1),
        ];
        assert_eq!(choose(&sentences), ("person sitting indoors".into(), 80.0));
        let sentences = [("person sitting", 0.35), ("person standing", 0.3), ("person lying", 0.3), ("person", 0.05)];
        assert_eq!(choose(&sentences), ("person".into(), 100.0));
    }

    #[test]
    fn a_broken_sentence_does_not_win_by_claiming_little() {
        assert_eq!(
            choose(&[("person standing", 0.35), ("person lying", 0.3), ("person sitting", 0.3), ("person", 0.001)]).0,
            "person standing"
        );
        assert_eq!(choose(&[("person The indoors", 0.6), ("person lying", 0.3)]).0, "person lying");
    }

    #[test]
    fn a_likely_detail_is_kept() {
        assert_eq!(choose(&[("person", 0.3), ("person lying kitchen", 0.6)]), ("person lying kitchen".into(), 60.0));
    }

    #[test]
    fn only_a_class_that_was_not_seen_is_penalised() {
        let class = classes::by_label("person").unwrap();
        let person = Object { class, score: 1.0, rect: [0.5; 4].into(), earlier: None, appearance: vec![] };
        assert_eq!(meanings().penalties(&words(), &[person]), [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, UNSEEN_PENALTY, 0.0]);
    }
}
