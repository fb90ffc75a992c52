//! Scales a raw frame's components straight from the camera's buffer, so that only the pixels kept are converted.

use image::RgbImage;

use super::planes::{Plane, Yuv};
use crate::engine::kernels::vectorized;

/// Weights are in 256ths, so that a weighted sum of bytes fits 16 bits.
const WEIGHT_BITS: u32 = 8;
const HALF: u16 = 1 << (WEIGHT_BITS - 1);
/// Rows are narrowed this many at a time, side by side in vector lanes.
const BAND_ROWS: usize = 16;
/// A pixel of each row of a band, with a component in each of its low three bytes.
type Column = [u32; BAND_ROWS];

/// Pillow's antialiased bilinear filter, which the models were trained with, along one axis.
struct Filter {
    firsts: Vec<usize>,
    /// `taps` for each output, padded with zeros.
    weights: Vec<u16>,
    taps: usize,
}

impl Filter {
    fn new(inputs: usize, outputs: usize) -> Self {
        let ratio = inputs as f32 / outputs as f32;
        let reach = ratio.max(1.0);
        let taps = (2.0 * reach).ceil() as usize;
        let (mut firsts, mut weights) = (Vec::with_capacity(outputs), Vec::with_capacity(outputs * taps));
        for centre in (0..outputs).map(|output| (output as f32 + 0.5) * ratio) {
            let first = (centre - reach + 0.5) as usize;
            let nearness = |input: usize| match input < inputs {
                true => (reach - (input as f32 + 0.5 - centre).abs()).max(0.0),
                false => 0.0,
            };
            let per_unit = (1 << WEIGHT_BITS) as f32 / (first..first + taps).map(nearness).sum::<f32>();
            // Rounding the running total makes the weights add up exactly.
            let (mut total, mut given) = (0.0, 0);
            for input in first..first + taps {
                total += nearness(input);
                let rounded = (total * per_unit + 0.5) as u16;
                weights.push(rounded - std::mem::replace(&mut given, rounded));
            }
            firsts.push(first);
        }
        Self { firsts, weights, taps }
    }

    fn windows(&self) -> impl Iterator<Item = (usize, &[u16])> {
        self.firsts.iter().copied().zip(self.weights.chunks_exact(self.taps))
    }
}

/// Fills `picture` from a frame of `(width, height)`. `planes::to_rgb` and a resize are its reference.
pub fn scale(
    planes: [Plane; 3],
    yuv: Option<Yuv>,
    data: &[u8],
    (width, height): (usize, usize),
    picture: &mut RgbImage,
) {
    let columns = picture.width() as usize;
    let (across, down) = (Filter::new(width, columns), Filter::new(height, picture.height() as usize));
    let (mut blender, mut windows) = (RowBlender::new(planes, width), down.windows());
    let (mut wide, mut narrow) = (vec![[0; BAND_ROWS]; width + across.taps], vec![[0; BAND_ROWS]; columns]);
    for band in picture.chunks_mut(3 * columns * BAND_ROWS) {
        for (row, (first, weights)) in (0..BAND_ROWS).zip(&mut windows) {
            let pixels = vectorized(
                #[inline(always)]
                || blender.blend(data, first, weights),
            );
            wide.iter_mut().zip(pixels).for_each(|(column, &pixel)| column[row] = pixel);
        }
        vectorized(
            #[inline(always)]
            || narrow_band(&wide, &across, yuv, &mut narrow),
        );
        for (row, bytes) in (0..BAND_ROWS).zip(band.chunks_mut(3 * columns)) {
            for (pixel, column) in bytes.as_chunks_mut::<3>().0.iter_mut().zip(&narrow) {
                pixel.copy_from_slice(&bytemuck::bytes_of(&column[row])[..3]);
            }
        }
    }
}

#[inline(always)]
fn narrow_band(wide: &[Column], filter: &Filter, yuv: Option<Yuv>, narrow: &mut [Column]) {
    for (column, (first, weights)) in narrow.iter_mut().zip(filter.windows()) {
        let mut sums = [HALF; size_of::<Column>()];
        for (column, &weight) in wide[first..].iter().zip(weights) {
            add_weighted(&mut sums, bytemuck::bytes_of(column), weight);
        }
        round_into(bytemuck::bytes_of_mut(column), &sums);
    }
    let Some(yuv) = yuv else { return };
    for pixel in narrow.as_flattened_mut() {
        *pixel = packed(yuv.to_rgb([*pixel as u8, (*pixel >> 8) as u8, (*pixel >> 16) as u8]));
    }
}

/// Makes one full-width row from several of the frame's.
struct RowBlender {
    planes: [Plane; 3],
    sums: Vec<u16>,
    bytes: Vec<u8>,
    components: [Vec<u8>; 3],
    pixels: Vec<u32>,
}

impl RowBlender {
    fn new(planes: [Plane; 3], width: usize) -> Self {
        let (components, pixels) = (planes.map(|_| vec![0; width]), vec![0; width]);
        Self { planes, sums: Vec::new(), bytes: Vec::new(), components, pixels }
    }

    #[inline(always)]
    fn blend(&mut self, data: &[u8], first_row: usize, weights: &[u16]) -> &[u32] {
        let mut blended_from = None;
        for (plane, component) in self.planes.iter().zip(&mut self.components) {
            // Interleaved components share their rows, which are blended once.
            let start = plane.start % plane.step_bytes;
            let rows = Plane { start: plane.start - start, ..*plane };
            if blended_from.replace(rows.start) != Some(rows.start) {
                self.sums.clear();
                self.sums.resize(plane.stride_bytes + plane.step_bytes, HALF);
                for (y, &weight) in (first_row..).zip(weights) {
                    if weight > 0 {
                        add_weighted(&mut self.sums, &data[rows.offset(0, y)..], weight);
                    }
                }
                self.bytes.resize(self.sums.len(), 0);
                round_into(&mut self.bytes, &self.sums);
            }
            Plane { start, ..*plane }.spread(&self.bytes, 0, component);
        }
        let [first, second, third] = &self.components;
        for (((pixel, &a), &b), &c) in self.pixels.iter_mut().zip(first).zip(second).zip(third) {
            *pixel = packed([a, b, c]);
        }
        &self.pixels
    }
}

#[inline(always)]
fn packed([a, b, c]: [u8; 3]) -> u32 {
    u32::from(a) | u32::from(b) << 8 | u32::from(c) << 16
}

#[inline(always)]
fn add_weighted(sums: &mut [u16], bytes: &[u8], weight: u16) {
    for (sum, &byte) in sums.iter_mut().zip(bytes) {
        *sum += weight * u16::from(byte);
    }
}

#[inline(always)]
fn round_into(bytes: &mut [u8], sums: &[u16]) {
    for (byte, sum) in bytes.iter_mut().zip(sums) {
        *byte = (sum >> WEIGHT_BITS) as u8;
    }
}
