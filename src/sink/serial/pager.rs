//! Which page of its text a display should be showing.

use std::time::{Duration, Instant};

use crate::sink::typeset::Bitmap;

pub struct Pager {
    page_time: Duration,
    pages: Vec<Bitmap>,
    /// Counts on past the last page, as they come round again.
    shown: usize,
    /// When the last page had been written whole.
    shown_at: Option<Instant>,
}

impl Pager {
    pub fn new(page_time: Duration) -> Self {
        Self { page_time, pages: Vec::new(), shown: 0, shown_at: None }
    }

    /// Replaces the text, read or not: a display should never be behind.
    pub fn show(&mut self, mut pages: Vec<Bitmap>) {
        pages.truncate(u8::MAX.into());
        (self.pages, self.shown, self.shown_at) = (pages, 0, None);
    }

    /// The page that is due, its number, and the count. Call it only when the port is free.
    pub fn turn(&mut self) -> Option<(&Bitmap, usize, usize)> {
        let count = self.pages.len();
        let is_read = count > 1 && self.shown_at.get_or_insert_with(Instant::now).elapsed() >= self.page_time;
        if count == 0 || (self.shown > 0 && !is_read) {
            return None;
        }
        let number = self.shown % count;
        (self.shown, self.shown_at) = (self.shown + 1, None);
        Some((&self.pages[number], number, count))
    }

    pub fn has_shown_all(&self) -> bool {
        self.shown >= self.pages.len()
    }
}
