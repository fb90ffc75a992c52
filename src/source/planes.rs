//! A raw frame's three components, wherever they lie, to RGB.

use image::RgbaImage;

use crate::engine::kernels::vectorized;

/// Where one of a frame's three components lies.
#[derive(Clone, Copy)]
pub struct Plane {
    pub start: usize,
    pub stride_bytes: usize,
    pub step_bytes: usize,
    /// Pixels for each sample, as powers of two.
    pub shifts: (u32, u32),
}

/// BT.601 in 256ths: black's luma, luma's gain, then V in red, U and V in green, and U in blue.
#[derive(Clone, Copy)]
pub struct Yuv([i32; 6]);

impl Yuv {
    pub const FULL_RANGE: Self = Self([0, 256, 359, -88, -183, 454]);
    pub const VIDEO_RANGE: Self = Self([16, 298, 409, -100, -208, 516]);

    #[inline(always)]
    fn to_rgb(self, [y, u, v]: [u8; 3]) -> [u8; 3] {
        let [black, gain, red_v, green_u, green_v, blue_u] = self.0;
        let (y, u, v) = (gain * (i32::from(y) - black) + 128, i32::from(u) - 128, i32::from(v) - 128);
        let byte = |chroma: i32| ((y + chroma) >> 8).clamp(0, 255) as u8;
        [byte(red_v * v), byte(green_u * u + green_v * v), byte(blue_u * u)]
    }
}

impl Plane {
    pub fn offset(self, x: usize, y: usize) -> usize {
        self.start + (y >> self.shifts.1) * self.stride_bytes + (x >> self.shifts.0) * self.step_bytes
    }

    /// Writes a sample for each pixel of row `y`.
    #[inline(always)]
    fn spread(self, data: &[u8], y: usize, row: &mut [u8]) {
        let samples = &data[self.offset(0, y)..];
        let done = match (self.step_bytes, self.shifts.0) {
            (1, 0) => spread::<1, 1>(samples, row),
            (2, 0) => spread::<2, 1>(samples, row),
            (3, 0) => spread::<3, 1>(samples, row),
            (1, 1) => spread::<1, 2>(samples, row),
            (2, 1) => spread::<2, 2>(samples, row),
            (4, 1) => spread::<4, 2>(samples, row),
            _ => 0,
        };
        for (x, sample) in row.iter_mut().enumerate().skip(done) {
            *sample = data[self.offset(x, y)];
        }
    }
}

/// Steps that the compiler knows become shuffles. Returns the pixels done.
#[inline(always)]
fn spread<const STEP_BYTES: usize, const PIXELS: usize>(samples: &[u8], row: &mut [u8]) -> usize {
    let (samples, runs) = (samples.as_chunks::<STEP_BYTES>().0, row.as_chunks_mut::<PIXELS>().0);
    for (run, sample) in runs.iter_mut().zip(samples) {
        // Loading whole samples, and storing whole runs, is what vectorizes.
        let mut word = [0; 4];
        word[..STEP_BYTES].copy_from_slice(sample);
        run.copy_from_slice(&((u32::from_le_bytes(word) & 0xff) * 0x101).to_le_bytes()[..PIXELS]);
    }
    PIXELS * runs.len().min(samples.len())
}

/// Without `yuv`, the planes are red, green and blue. A pixel's fourth byte is only padding, without which the stores
/// would not vectorize.
pub fn to_rgb(planes: [Plane; 3], yuv: Option<Yuv>, data: &[u8], picture: &mut RgbaImage) {
    let width = picture.width() as usize;
    let mut rows = [(); 3].map(|()| vec![0; width]);
    vectorized(
        #[inline(always)]
        || {
            for (y, pixels) in picture.as_chunks_mut::<4>().0.chunks_mut(width).enumerate() {
                for (plane, row) in planes.iter().zip(&mut rows) {
                    plane.spread(data, y, row);
                }
                let samples = pixels.iter_mut().zip(&rows[0]).zip(&rows[1]).zip(&rows[2]);
                // Chosen out here, or the factors are gathered from memory for every pixel.
                if let Some(yuv) = yuv {
                    for (((pixel, &y), &u), &v) in samples {
                        *pixel = padded(yuv.to_rgb([y, u, v]));
                    }
                } else {
                    for (((pixel, &red), &green), &blue) in samples {
                        *pixel = padded([red, green, blue]);
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn padded([red, green, blue]: [u8; 3]) -> [u8; 4] {
    (u32::from(red) | u32::from(green) << 8 | u32::from(blue) << 16).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_rows_match_a_pixel_at_a_time() {
        for (step_bytes, shift, width) in
            (1..=4).flat_map(|s| (0..3).flat_map(move |h| [1, 2, 67, 130].map(|w| (s, h, w))))
        {
            let planes = [0, 1, 2].map(|start| Plane { start, stride_bytes: 600, step_bytes, shifts: (shift, shift) });
            let data: Vec<_> = (0..=planes[2].offset(width - 1, 4)).map(|index| (index * 97 % 251) as u8).collect();
            for yuv in [None, Some(Yuv::FULL_RANGE), Some(Yuv::VIDEO_RANGE)] {
                let mut picture = RgbaImage::new(width as u32, 5);
                to_rgb(planes, yuv, &data, &mut picture);
                for (x, y, pixel) in picture.enumerate_pixels() {
                    let samples = planes.map(|plane| data[plane.offset(x as usize, y as usize)]);
                    assert_eq!(
                        pixel.0[..3],
                        yuv.map_or(samples, |yuv| yuv.to_rgb(samples)),
                        "{step_bytes} {shift} {width}"
                    );
                }
            }
        }
    }
}
