//! Time that only moves forward, retrying, and being told to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

/// The longest that a waiting thread takes to notice a stop.
pub const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(100);
const MOST_SECONDS: f64 = 86_400.0;

/// Reads a flag's value.
pub fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=MOST_SECONDS).contains(seconds));
    seconds.map(Duration::from_secs_f64).with_context(|| format!("it takes 0 to {MOST_SECONDS} seconds"))
}

pub trait Clock: Send + Sync {
    fn elapsed(&self) -> Duration;
    fn sleep(&self, time: Duration);
}

/// The real clock, counted from this instant.
impl Clock for Instant {
    fn elapsed(&self) -> Duration {
        Instant::elapsed(self)
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

/// Its clones share one flag.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// SIGTERM and SIGINT request the stop. A second one ends the process at once.
    pub fn on_signals(&self) -> Result<()> {
        for signal in [SIGTERM, SIGINT] {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(&self.0))?;
            signal_hook::flag::register(signal, Arc::clone(&self.0))?;
        }
        Ok(())
    }

    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Requests the stop when the result is dropped.
    pub fn on_drop(&self) -> impl Drop {
        struct Guard(Stop);
        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.request();
            }
        }
        Guard(self.clone())
    }

    /// Ends early on a stop.
    pub fn sleep(&self, clock: &dyn Clock, time: Duration) {
        let end = clock.elapsed() + time;
        while !self.is_requested() && clock.elapsed() < end {
            clock.sleep(end.saturating_sub(clock.elapsed()).min(STOP_CHECK_INTERVAL));
        }
    }
}

/// Delays between attempts. They double, and are jittered so that devices which lost power together spread out.
pub struct Backoff {
    first: Duration,
    longest: Duration,
    failures: u32,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, failures: 0 }
    }

    pub fn next_delay(&mut self) -> Duration {
        let most = self.first.saturating_mul(2u32.saturating_pow(self.failures)).min(self.longest);
        self.failures = self.failures.saturating_add(1);
        most.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_longest_and_differ() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(8));
        let delays_s: Vec<_> = (0..100).map(|_| backoff.next_delay().as_secs_f64()).collect();
        for (delay_s, most_s) in delays_s.iter().zip([1.0, 2.0, 4.0].into_iter().chain([8.0; 97])) {
            assert!((most_s / 2.0..=most_s).contains(delay_s), "{delays_s:?}");
        }
        assert!(delays_s[4..].iter().any(|delay_s| *delay_s != delays_s[3]));
        backoff.reset();
        assert!(backoff.next_delay() <= Duration::from_secs(1));
    }
}
