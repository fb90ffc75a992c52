//! Greedy and beam search over any decoder.

use anyhow::{Context, Result, ensure};

pub const MOST_TOKENS: usize = 128;
pub type Tokens = heapless::Vec<usize, MOST_TOKENS>;

/// `step(parents, tokens)` appends `tokens[i]` to the hypothesis that was row `parents[i]` in the last call, and
/// returns a row of logits for each.
pub trait Decoder: FnMut(&[usize], &[usize]) -> Result<Vec<f32>> {}

impl<Step: FnMut(&[usize], &[usize]) -> Result<Vec<f32>>> Decoder for Step {}

#[derive(Clone, Copy)]
pub struct Search {
    pub start: usize,
    pub end: usize,
    /// Steps to take at most, the one that gives `end` included.
    pub most_steps: usize,
}

#[derive(Clone, Default)]
pub struct Hypothesis {
    /// Without the start and end tokens.
    pub tokens: Tokens,
    pub log_probability: f32,
    /// False when the step limit cut it off.
    pub ended: bool,
}

impl Hypothesis {
    fn mean_log_probability(&self) -> f32 {
        self.log_probability / (self.tokens.len() + usize::from(self.ended)) as f32
    }
}

impl Search {
    pub fn greedy(self, step: impl Decoder) -> Result<Hypothesis> {
        self.beam(1, step)
    }

    /// The hypothesis with the best mean log probability. The beam narrows by one for each that ends.
    pub fn beam(self, width: usize, mut step: impl Decoder) -> Result<Hypothesis> {
        let most_steps = self.most_steps.min(MOST_TOKENS);
        let (mut live, mut parents, mut ended) = (vec![Hypothesis::default()], vec![0], Vec::<Hypothesis>::new());
        for _ in 0..most_steps {
            let last: Vec<_> = live.iter().map(|h| h.tokens.last().copied().unwrap_or(self.start)).collect();
            let candidates = best_continuations(&live, &step(&parents, &last)?, width - ended.len());
            ensure!(!candidates.is_empty(), "the decoder's scores are not numbers");
            let previous = std::mem::take(&mut live);
            parents.clear();
            for (log_probability, parent, token) in candidates {
                let mut next = Hypothesis { log_probability, ended: token == self.end, ..previous[parent].clone() };
                // A hypothesis scores best if all its remaining tokens are certain.
                let at_best = log_probability / most_steps as f32;
                if next.ended {
                    ended.push(next);
                } else if ended.iter().all(|rival| at_best > rival.mean_log_probability()) {
                    next.tokens.push(token).expect("the step limit is within the capacity");
                    live.push(next);
                    parents.push(parent);
                }
            }
            if live.is_empty() {
                break;
            }
        }
        let finalists = if ended.is_empty() { live } else { ended };
        let best = finalists.into_iter().max_by(|a, b| a.mean_log_probability().total_cmp(&b.mean_log_probability()));
        best.context("the search had no hypothesis")
    }
}

/// The `count` best `(log probability, parent, token)`, best first.
fn best_continuations(live: &[Hypothesis], logits: &[f32], count: usize) -> Vec<(f32, usize, usize)> {
    let mut best: Vec<(f32, usize, usize)> = Vec::with_capacity(count + 1);
    for (parent, row) in logits.chunks(logits.len() / live.len()).enumerate() {
        let (offset, mut bar) = (live[parent].log_probability - log_sum_exp(row), f32::NEG_INFINITY);
        for (token, score) in row.iter().map(|logit| logit + offset).enumerate() {
            if score > bar {
                best.insert(best.partition_point(|rival| rival.0 >= score), (score, parent, token));
                best.truncate(count);
                bar = best.get(count - 1).map_or(bar, |worst| worst.0);
            }
        }
    }
    best
}

pub fn log_sum_exp(logits: &[f32]) -> f32 {
    let highest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    highest + logits.iter().map(|logit| (logit - highest).exp()).sum::<f32>().ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEARCH: Search = Search { start: 0, end: 1, most_steps: 6 };

    /// Keeps its own history by `parents`, as a KV cache does, so a wrong parent gives a wrong answer.
    fn decoder(next: fn(&[usize]) -> [f32; 4]) -> impl Decoder {
        let mut histories = vec![vec![]];
        move |parents, tokens| {
            histories = parents.iter().zip(tokens).map(|(&p, &token)| [&histories[p][..], &[token]].concat()).collect();
            Ok(histories.iter().flat_map(|history| next(history).map(f32::ln)).collect())
        }
    }

    fn garden_path(history: &[usize]) -> [f32; 4] {
        match history {
            [0] => [0.0, 0.0, 0.6, 0.4],
            [0, 2] => [0.0, 0.4, 0.3, 0.3],
            [0, 3] => [0.0, 0.0, 1.0, 0.0],
            [0, 3, 2] => [0.0, 1.0, 0.0, 0.0],
            _ => [0.25; 4],
        }
    }

    #[test]
    fn a_beam_finds_what_greedy_search_misses() {
        assert_eq!(SEARCH.greedy(decoder(garden_path)).unwrap().tokens, [2]);
        let best = SEARCH.beam(3, decoder(garden_path)).unwrap();
        assert_eq!(best.tokens, [3, 2]);
        assert!(best.ended && (best.log_probability - 0.4f32.ln()).abs() < 1e-5);
    }

    #[test]
    fn a_loop_stops_at_the_limit_and_says_so() {
        let best = SEARCH.beam(2, decoder(|_| [0.0, 0.0, 0.9, 0.1])).unwrap();
        assert_eq!((best.tokens.as_slice(), best.ended), (&[2; 6][..], false));
    }

    #[test]
    fn scores_that_are_not_numbers_are_an_error() {
        assert!(SEARCH.greedy(decoder(|_| [f32::NAN; 4])).is_err());
    }
}
