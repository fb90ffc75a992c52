//! R3's two kinds of position: equation 1 for the role branch, and T5's distance bias for the general branch.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::R3Config;
use crate::engine::{Matrix, Value, Weights, value};
use crate::vision::{Object, Rect};

const FARTHEST_DISTANCE: f64 = 128.0;

/// Equation 1: a token's position is the sum of rows for its time, its box's centre and its box's size.
pub struct Positions {
    times: Matrix,
    centres: Matrix,
    sizes: Matrix,
    cells: usize,
    time_steps: usize,
    windows: usize,
}

impl Positions {
    pub fn new(weights: &dyn Weights, config: &R3Config, [time_steps, windows, ..]: [usize; 4]) -> Result<Self> {
        let (cells, table) = (config.box_cells, |name, rows| weights.table(name, rows, config.width));
        let (centres, sizes) = (table("centre", cells * cells)?, table("size", cells * cells)?);
        Ok(Self { times: table("time", config.time_buckets)?, centres, sizes, cells, time_steps, windows })
    }

    /// The grid's tokens, whose boxes are their pooling windows, then the objects, which are seen in the last step.
    pub fn of_tokens(&self, objects: &[Object]) -> Vec<f32> {
        let windows = self.windows;
        let grid = (0..self.time_steps * windows * windows).map(|token| {
            let window = [token % windows + 1, token / windows % windows + 1, 2, 2];
            (token / (windows * windows), window.map(|cells| cells as f32 / (windows + 1) as f32).into())
        });
        let objects = objects.iter().map(|object| (self.time_steps - 1, object.rect));
        grid.chain(objects).flat_map(|(time, rect)| self.of(time, rect)).collect()
    }

    fn of(&self, time: usize, rect: Rect) -> impl Iterator<Item = f32> {
        let index = |fraction: f32| ((fraction * self.cells as f32) as usize).min(self.cells - 1);
        let time = self.times.row(time.min(self.times.scales.len() - 1));
        let centre = self.centres.row(index(rect.y) * self.cells + index(rect.x));
        let size = self.sizes.row(index(rect.height) * self.cells + index(rect.width));
        time.zip(centre).zip(size).map(|((time, centre), size)| time + centre + size)
    }
}

/// A learned score for each head and bucket of distance between a query and a key.
pub struct DistanceBias {
    table: Vec<f32>,
    heads: usize,
    causal: bool,
}

impl DistanceBias {
    pub fn new(weights: &dyn Weights, name: &str, config: &R3Config, causal: bool) -> Result<Self> {
        ensure!(config.distance_buckets >= 4, "it has fewer than four distance buckets");
        Ok(Self { table: weights.floats(name, &[config.distance_buckets, config.heads])?, heads: config.heads, causal })
    }

    /// `[heads, queries, keys]`.
    pub fn between(&self, queries: Range<usize>, keys: usize) -> Result<Value> {
        let shape = [self.heads, queries.len(), keys];
        let buckets: Vec<_> = queries.flat_map(|query| (0..keys).map(move |key| self.bucket(query, key))).collect();
        let of_head = |head| buckets.iter().map(move |bucket| self.table[bucket * self.heads + head]);
        value(&shape, &(0..self.heads).flat_map(of_head).collect::<Vec<_>>())
    }

    /// Exact when near and logarithmic when far. Unless causal, keys ahead of the query have half the buckets.
    fn bucket(&self, query: usize, key: usize) -> usize {
        let buckets = self.table.len() / self.heads / if self.causal { 1 } else { 2 };
        let (offset, distance, exact) = (usize::from(key > query) * buckets, query.abs_diff(key), buckets / 2);
        if distance < exact {
            return offset + distance;
        }
        // The nudge keeps a distance on a bucket's edge from depending on how the logarithm rounds.
        let far = (distance as f64 / exact as f64).log(FARTHEST_DISTANCE / exact as f64) * exact as f64 + 1e-9;
        offset + (exact + far as usize).min(buckets - 1)
    }
}
