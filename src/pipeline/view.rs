//! A coarse grey copy of a frame, for the cheap questions: is anything visible, and did it change?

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

#[derive(Clone)]
pub struct View {
    cells: [u8; CELLS],
    watched: [bool; CELLS],
}

impl View {
    pub fn of(picture: &RgbImage) -> Self {
        let (width, height) = (picture.width() as usize, picture.height() as usize);
        // At least one pixel, however small the picture.
        let span = |cell: usize, extent: usize| {
            let first = cell * extent / SIDE_CELLS;
            first..((cell + 1) * extent / SIDE_CELLS).max(first + 1).min(extent)
        };
        let mut cells = [0; CELLS];
        for (band, cells) in cells.chunks_mut(SIDE_CELLS).enumerate() {
            // Adding whole rows first is what vectorizes.
            let (rows, mut sums) = (span(band, height), vec![[0u32; 3]; width]);
            for row in rows.clone().map(|y| &picture.as_raw()[3 * y * width..]) {
                sums.as_flattened_mut().iter_mut().zip(row).for_each(|(sum, &byte)| *sum += u32::from(byte));
            }
            for (column, cell) in cells.iter_mut().enumerate() {
                let sums = &sums[span(column, width)];
                let total: u32 = sums.iter().map(|[red, green, blue]| red + 2 * green + blue).sum();
                *cell = (total as usize / (4 * rows.len() * sums.len()).max(1)) as u8;
            }
        }
        Self { cells, watched: [true; CELLS] }
    }

    /// Change outside the zones will not count.
    pub fn within(self, zones: &Zones) -> Self {
        let centre = |cell: usize| (cell as f32 + 0.5) / SIDE_CELLS as f32;
        let is_watched = |cell: usize| zones.include(centre(cell % SIDE_CELLS), centre(cell / SIDE_CELLS));
        Self { watched: std::array::from_fn(is_watched), ..self }
    }

    /// Black, white or covered.
    pub fn is_blank(&self) -> bool {
        let across = self.cells.chunks(SIDE_CELLS).flat_map(|row| row.iter().zip(&row[1..]));
        let neighbours = across.chain(self.cells.iter().zip(&self.cells[SIDE_CELLS..]));
        let edges = neighbours.filter(|&(a, &b)| a.abs_diff(b) >= EDGE_CONTRAST).count();
        edges < LEAST_EDGES || self.cells.iter().all(|&cell| cell < DARKEST_USABLE)
    }

    /// Leaves out a change common to the whole view, which is the camera adjusting its exposure.
    pub fn changed_cells(&self, other: &Self) -> usize {
        let differences = || self.cells.iter().zip(&other.cells).map(|(&a, &b)| i32::from(a) - i32::from(b));
        // The median, which a screen flickering in an ignored corner does not move.
        let mut sorted: heapless::Vec<_, CELLS> = differences().collect();
        let common = *sorted.select_nth_unstable(CELLS / 2).1;
        let changed = differences().map(|difference| (difference - common).abs() >= CHANGED_CELL);
        changed.zip(self.watched).filter(|&(changed, watched)| changed && watched).count()
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.changed_cells(other) >= LEAST_CHANGED_CELLS
    }
}
