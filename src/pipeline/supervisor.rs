//! Tells systemd that we are ready, and then that we are still getting somewhere.

use std::time::{Duration, Instant};

use sd_notify::NotifyState;

pub struct Supervisor {
    /// `None` without a watchdog.
    interval: Option<Duration>,
    fed_at: Instant,
}

impl Supervisor {
    pub fn ready() -> Self {
        tell(NotifyState::Ready);
        Self { interval: sd_notify::watchdog_enabled().map(|limit| limit / 4), fed_at: Instant::now() }
    }

    /// Called between clips, so that either a stuck model or a stuck capture starves the watchdog.
    pub fn feed_if(&mut self, has_progressed: impl FnOnce() -> bool) {
        let is_due = self.interval.is_some_and(|interval| self.fed_at.elapsed() >= interval);
        if is_due && has_progressed() {
            tell(NotifyState::Watchdog);
            self.fed_at = Instant::now();
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        tell(NotifyState::Stopping);
    }
}

/// Does nothing outside systemd.
fn tell(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        log::warn!("cannot notify systemd: {error}");
    }
}
