//! A coarse grey copy of a frame, for the cheap questions: is anything visible, how dim is it, and did it change?

use std::ops::Range;

use image::RgbImage;

use crate::config::Zones;

const SIDE_CELLS: usize = 28;
const CELLS: usize = SIDE_CELLS * SIDE_CELLS;
/// Grey levels. Averaging over a cell leaves sensor noise and compression well below this.
const CHANGED_CELL: i32 = 12;
const LEAST_CHANGED_CELLS: usize = 2;
/// Grey levels between neighbouring cells. A covered lens has gradients but no edges.
const EDGE_CONTRAST: u8 = 6;
const LEAST_EDGES: usize = 12;
const DARKEST_USABLE: u8 = 20;
/// A picture whose highlights are under this is dim, and is brightened to it.
const WELL_LIT: u8 = 128;
/// A lamp or two does not light a scene.
const GLARING_CELLS: usize = 7;
/// Mean grey levels between red and blue, under which a camera is in its night mode.
const LEAST_COLOUR: usize = 2;
/// Noise over contrast. Past this the captions of night footage are often false; docs/quality.md has the figures.
const MOST_GRAIN: f32 = 0.7;
/// How far inside the limits a view must be to end `cannot_see`, so that dusk does not flip it to and fro.
const CLEAR_MARGIN: f32 = 1.2;

#[derive(Clone)]
pub struct View {
    /// Brightened by `gain`.
    cells: [u8; CELLS],
    watched: [bool; CELLS],
    /// What the models' copy of the picture should be multiplied by.
    pub gain: f32,
    /// 1 at the limit of what can be captioned.
    visibility: f32,
}

impl View {
    pub fn of(picture: &RgbImage) -> Self {
        let (cells, is_grey) = coarse(picture);
        let mut sorted = cells;
        let highlight = *sorted.select_nth_unstable(CELLS - 1 - GLARING_CELLS).1;
        let brightest = sorted[CELLS - 1 - GLARING_CELLS..].iter().copied().fold(0, u8::max);
        let across = cells.chunks(SIDE_CELLS).flat_map(|row| row.iter().zip(&row[1..]));
        let neighbours = across.chain(cells.iter().zip(&cells[SIDE_CELLS..]));
        let edges = neighbours.filter(|&(a, &b)| a.abs_diff(b) >= EDGE_CONTRAST).count();
        let mut visibility = (edges as f32 / LEAST_EDGES as f32).min(f32::from(brightest) / f32::from(DARKEST_USABLE));
        // By day, what looks like noise is grass or gravel.
        if is_grey || highlight < WELL_LIT {
            visibility = visibility.min(MOST_GRAIN * contrast(&cells) / noise(picture));
        }
        let gain = (f32::from(WELL_LIT) / f32::from(highlight.max(DARKEST_USABLE))).max(1.0);
        Self { cells: cells.map(|cell| (f32::from(cell) * gain) as u8), watched: [true; CELLS], gain, visibility }
    }

    /// Change outside the zones will not count.
    pub fn within(self, zones: &Zones) -> Self {
        let is_watched = |cell: usize| {
            let (column, row) = (cell % SIDE_CELLS, cell / SIDE_CELLS);
            zones.touch([column, row, column + 1, row + 1].map(|edge| edge as f32 / SIDE_CELLS as f32))
        };
        Self { watched: std::array::from_fn(is_watched), ..self }
    }

    /// Black, white, covered, or lost in noise.
    pub fn is_blank(&self) -> bool {
        self.visibility < 1.0
    }

    pub fn is_clear(&self) -> bool {
        self.visibility >= CLEAR_MARGIN
    }

    /// Leaves out a change common to all that is watched, which is the camera adjusting its exposure.
    pub fn changed_cells(&self, other: &Self) -> usize {
        let watched = || (0..CELLS).filter(|&cell| self.watched[cell]);
        let differences = || watched().map(|cell| i32::from(self.cells[cell]) - i32::from(other.cells[cell]));
        let common = differences().sum::<i32>() / watched().count().max(1) as i32;
        differences().filter(|difference| (difference - common).abs() >= CHANGED_CELL).count()
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.changed_cells(other) >= LEAST_CHANGED_CELLS
    }
}

/// At least one pixel, however small the picture.
fn span(cell: usize, extent: u32) -> Range<usize> {
    let (first, extent) = (cell * extent as usize / SIDE_CELLS, extent as usize);
    first..((cell + 1) * extent / SIDE_CELLS).max(first + 1).min(extent)
}

/// Each cell's mean, and whether the picture has no colour.
fn coarse(picture: &RgbImage) -> ([u8; CELLS], bool) {
    let (width, mut cells, mut colour) = (picture.width() as usize, [0; CELLS], 0);
    for (band, cells) in cells.chunks_mut(SIDE_CELLS).enumerate() {
        // Adding whole rows first is what vectorizes.
        let (rows, mut sums) = (span(band, picture.height()), vec![[0u32; 3]; width]);
        for row in rows.clone().map(|y| &picture.as_raw()[3 * y * width..]) {
            sums.as_flattened_mut().iter_mut().zip(row).for_each(|(sum, &byte)| *sum += u32::from(byte));
        }
        for (column, cell) in cells.iter_mut().enumerate() {
            let sums = &sums[span(column, picture.width())];
            let [red, green, blue] = [0, 1, 2].map(|channel| sums.iter().map(|sum| sum[channel]).sum::<u32>() as usize);
            let pixels = (rows.len() * sums.len()).max(1);
            *cell = ((red + 2 * green + blue) / (4 * pixels)) as u8;
            colour += red.abs_diff(blue) / pixels;
        }
    }
    (cells, colour < LEAST_COLOUR * CELLS)
}

/// The cells' mean distance from their mean.
fn contrast(cells: &[u8; CELLS]) -> f32 {
    let mean = cells.iter().map(|&cell| f32::from(cell)).sum::<f32>() / CELLS as f32;
    cells.iter().map(|&cell| (f32::from(cell) - mean).abs()).sum::<f32>() / CELLS as f32
}

/// The mean second difference along a row of the typical cell, in which real edges are rare.
fn noise(picture: &RgbImage) -> f32 {
    let mut of_cells: [f32; CELLS] = std::array::from_fn(|cell| {
        let (rows, columns) = (span(cell / SIDE_CELLS, picture.height()), span(cell % SIDE_CELLS, picture.width()));
        let row = picture.as_chunks::<3>().0.get((rows.start + rows.end) / 2 * picture.width() as usize..);
        let pixels = row.and_then(|row| row.get(columns)).unwrap_or_default();
        let bend =
            |three: &[[u8; 3]]| (i32::from(three[0][1]) - 2 * i32::from(three[1][1]) + i32::from(three[2][1])).abs();
        pixels.windows(3).map(bend).sum::<i32>() as f32 / pixels.windows(3).len().max(1) as f32
    });
    of_cells.select_nth_unstable_by(CELLS / 2, f32::total_cmp).1.max(f32::EPSILON)
}
