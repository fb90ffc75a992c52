//! The measurements behind `jhalak bench`.

mod check;
mod film;
mod live;
mod stages;
mod usage;

pub use check::{Checked, check_gpu};
pub use live::{Live, watch_live};
pub use stages::{Stages, time_stages};
pub use usage::peak_memory_bytes;

use std::time::Duration;

/// The least of `times` that `percent` of them do not exceed.
fn percentile_ms(mut times: Vec<Duration>, percent: usize) -> Option<f64> {
    times.sort();
    let rank = (times.len() * percent).div_ceil(100).checked_sub(1)?;
    Some(times[rank].as_secs_f64() * 1e3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let times = |count| (1..=count).rev().map(Duration::from_secs).collect();
        let found = [(40, 95), (3, 50), (1, 95), (0, 50)].map(|(count, percent)| percentile_ms(times(count), percent));
        assert_eq!(found, [Some(38e3), Some(2e3), Some(1e3), None]);
    }
}
