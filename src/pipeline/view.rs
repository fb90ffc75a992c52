//! A coarse grey copy of a frame, for the cheap questions: is anything visible, and did it change?

use image::RgbImage;

const SIDE_CELLS: usize = 28;
/// Grey levels. Averaging over a cell leaves sensor noise and compression well below this.
const CHANGED_CELL: i32 = 12;
const LEAST_CHANGED_CELLS: usize = 2;
/// Grey levels between neighbouring cells. A covered lens has gradients but no edges.
const EDGE_CONTRAST: u8 = 6;
const LEAST_EDGES: usize = 12;
const DARKEST_USABLE: u8 = 20;

#[derive(Clone)]
pub struct View([u8; SIDE_CELLS * SIDE_CELLS]);

impl View {
    pub fn of(picture: &RgbImage) -> Self {
        let mut cells = [(0, 0); SIDE_CELLS * SIDE_CELLS];
        let cell = |position: u32, extent: u32| position as usize * SIDE_CELLS / extent as usize;
        for (x, y, pixel) in picture.enumerate_pixels() {
            let (sum, count) = &mut cells[cell(y, picture.height()) * SIDE_CELLS + cell(x, picture.width())];
            *sum += u32::from(pixel[0]) + 2 * u32::from(pixel[1]) + u32::from(pixel[2]);
            *count += 4;
        }
        Self(cells.map(|(sum, count)| (sum / count.max(1)) as u8))
    }

    /// Black, white or covered.
    pub fn is_blank(&self) -> bool {
        let across = self.0.chunks(SIDE_CELLS).flat_map(|row| row.iter().zip(&row[1..]));
        let neighbours = across.chain(self.0.iter().zip(&self.0[SIDE_CELLS..]));
        let edges = neighbours.filter(|&(a, &b)| a.abs_diff(b) >= EDGE_CONTRAST).count();
        edges < LEAST_EDGES || self.0.iter().all(|&cell| cell < DARKEST_USABLE)
    }

    /// Leaves out a change common to the whole view, which is the camera adjusting its exposure.
    pub fn changed_cells(&self, other: &Self) -> usize {
        let differences = || self.0.iter().zip(&other.0).map(|(&a, &b)| i32::from(a) - i32::from(b));
        let common = differences().sum::<i32>() / self.0.len() as i32;
        differences().filter(|difference| (difference - common).abs() >= CHANGED_CELL).count()
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        self.changed_cells(other) >= LEAST_CHANGED_CELLS
    }
}
