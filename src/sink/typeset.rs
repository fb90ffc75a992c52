//! Hindi and English as 1-bit pictures, for devices that cannot shape Devanagari.

use std::sync::LazyLock;

use harfrust::{Buffer, Font, Script, ShapeOptions, ShaperFont};
use skrifa::instance::{LocationRef, Size};
use skrifa::outline::{Engine, HintingInstance, HintingOptions, OutlinePen, SmoothMode};
use skrifa::{FontRef, GlyphId, MetadataProvider};
use zeno::{Command, Mask, PathBuilder};

use crate::text;

pub const FONT: &[u8] = include_bytes!("../../assets/font.ttf");
const UNITS_PER_EM: f32 = 1000.0;
/// In ems. A line is at least this tall, and grows for marks that reach further.
const ASCENT: f32 = 0.9;
const DESCENT: f32 = 0.27;
/// In ems, beyond the line, for those marks.
const SPARE: f32 = 0.6;
/// In ems, for strokes that overhang a line's ends.
const MARGIN: f32 = 0.08;
/// Of 255. Under half, so that a thin stroke between two pixels is not lost.
const LEAST_INK: u8 = 120;

static SHAPED_FONT: LazyLock<Font> = LazyLock::new(|| Font::new(FONT, 0).expect("the embedded font is sound"));

/// Rows from the top, each padded to whole bytes. The highest bit is leftmost, and 1 is ink.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bitmap {
    pub width_px: usize,
    pub bytes: Vec<u8>,
}

impl Bitmap {
    pub fn row_bytes(&self) -> usize {
        self.width_px.div_ceil(8)
    }

    pub fn height_px(&self) -> usize {
        self.bytes.len() / self.row_bytes()
    }
}

/// In the font's units, with y upward from the baseline.
#[derive(Debug, PartialEq, Eq)]
pub struct Glyph {
    pub id: u32,
    pub x: i32,
    pub y: i32,
}

/// One line's glyphs, and its length.
pub fn shape(line: &str) -> (Vec<Glyph>, i32) {
    let mut buffer = Buffer::new();
    buffer.push_str(line);
    // Guessed from the first letter, a line that starts with "A12" would be shaped as Latin.
    buffer.set_script(Some(if line.contains(text::is_devanagari) { Script::DEVANAGARI } else { Script::LATIN }));
    buffer.guess_segment_properties();
    if harfrust::shape(&ShaperFont::new(&SHAPED_FONT), &mut buffer, ShapeOptions::default()).is_err() {
        return (Vec::new(), 0);
    }
    let (mut glyphs, mut pen) = (Vec::new(), 0);
    for (glyph, place) in buffer.glyph_infos().iter().zip(buffer.glyph_positions()) {
        glyphs.push(Glyph { id: glyph.glyph_id, x: pen + place.x_offset, y: place.y_offset });
        pen += place.x_advance;
    }
    (glyphs, pen)
}

#[derive(Clone, Copy)]
pub struct Typesetter {
    pub width_px: usize,
    pub size_px: f32,
}

impl Typesetter {
    /// Room for a wide syllable with marks above and below.
    pub fn least_page_px(self) -> (usize, usize) {
        (self.px(3.0), self.px(1.5))
    }

    pub fn lines(self, text: &str) -> Vec<Bitmap> {
        let outlines = FontRef::new(FONT).expect("the embedded font is sound").outline_glyphs();
        let options = HintingOptions { engine: Engine::Auto(None), target: SmoothMode::Light.into() };
        let hinting = HintingInstance::new(&outlines, Size::new(self.size_px), LocationRef::default(), options);
        let hinting = hinting.expect("the embedded font is sound");
        let in_px = |units: i32| units as f32 * self.size_px / UNITS_PER_EM;
        let fits = |line: &str| in_px(shape(line).1) + 2.0 * self.px(MARGIN) as f32 <= self.width_px as f32;
        let draw = |line| {
            let mut pen = Pen::default();
            for Glyph { id, x, y } in shape(line).0 {
                // Hinted and rounded only up and down: across, it would break the line that joins a word's letters.
                pen.origin = (self.px(MARGIN) as f32 + in_px(x), self.baseline_px() as f32 - in_px(y).round());
                outlines.get(GlyphId::new(id)).and_then(|outline| outline.draw(&hinting, &mut pen).ok());
            }
            self.fill(&pen.path)
        };
        text::wrap(text, fits).into_iter().map(draw).collect()
    }

    /// Whole lines, on as many pages as they need; empty text gives one blank page.
    pub fn pages(self, text: &str, height_px: usize) -> Vec<Bitmap> {
        let blank = Bitmap { width_px: self.width_px, bytes: Vec::new() };
        let (page_bytes, mut pages) = (height_px * blank.row_bytes(), vec![blank]);
        for line in self.lines(text) {
            match pages.last_mut() {
                Some(page) if page.bytes.is_empty() || page.bytes.len() + line.bytes.len() <= page_bytes => {
                    page.bytes.extend(line.bytes);
                }
                _ => pages.push(line),
            }
        }
        pages.iter_mut().for_each(|page| page.bytes.resize(page_bytes, 0));
        pages
    }

    fn fill(self, path: &[Command]) -> Bitmap {
        let (top, bottom) = (self.px(SPARE), self.baseline_px() + self.px(DESCENT));
        let (coverage, _) = Mask::new(path).size(self.width_px as u32, (bottom + self.px(SPARE)) as u32).render();
        let rows: Vec<_> = coverage.chunks(self.width_px).collect();
        let has_ink = |row: &&[u8]| row.iter().any(|&ink| ink >= LEAST_INK);
        let top = rows.iter().position(has_ink).map_or(top, |first| first.min(top));
        let bottom = rows.iter().rposition(has_ink).map_or(bottom, |last| bottom.max(last + 1));
        let packed =
            |eight: &[u8]| eight.iter().enumerate().map(|(at, &ink)| u8::from(ink >= LEAST_INK) << (7 - at)).sum();
        Bitmap {
            width_px: self.width_px,
            bytes: rows[top..bottom].iter().flat_map(|row| row.chunks(8).map(packed)).collect(),
        }
    }

    fn baseline_px(self) -> usize {
        self.px(SPARE) + self.px(ASCENT)
    }

    fn px(self, ems: f32) -> usize {
        (ems * self.size_px).round() as usize
    }
}

/// Gathers outlines into one path, with y downward.
#[derive(Default)]
struct Pen {
    origin: (f32, f32),
    path: Vec<Command>,
}

impl Pen {
    fn at(&self, x: f32, y: f32) -> [f32; 2] {
        [self.origin.0 + x, self.origin.1 - y]
    }
}

impl OutlinePen for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        let to = self.at(x, y);
        self.path.move_to(to);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let to = self.at(x, y);
        self.path.line_to(to);
    }

    fn quad_to(&mut self, control_x: f32, control_y: f32, x: f32, y: f32) {
        let (control, to) = (self.at(control_x, control_y), self.at(x, y));
        self.path.quad_to(control, to);
    }

    fn curve_to(&mut self, first_x: f32, first_y: f32, second_x: f32, second_y: f32, x: f32, y: f32) {
        let (first, second, to) = (self.at(first_x, first_y), self.at(second_x, second_y), self.at(x, y));
        self.path.curve_to(first, second, to);
    }

    fn close(&mut self) {
        self.path.close();
    }
}
