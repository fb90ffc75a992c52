//! The threads that models run on, and how an operator shares out its work.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use thread_priority::{
    NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy, set_thread_priority_and_policy, thread_native_id,
};
use tract_linalg::multithread::{Executor, set_default_executor};

/// A thread that finds no work for this long goes back to sleep.
const LONGEST_WATCH: Duration = Duration::from_millis(2);

thread_local! {
    static LEADS: Cell<bool> = const { Cell::new(false) };
}

/// Sizes the pool that tract's operators and ours share. Call it once, before any model runs.
pub fn use_threads(count: usize) -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("engine-{index}")).build_global()?;
    set_default_executor(Executor::RayonGlobal);
    Ok(())
}

/// Threads that run only when nothing else wants the CPU. Graphs run inside `install` use them.
pub fn background_threads(count: usize) -> anyhow::Result<rayon::ThreadPool> {
    let step_back = |_| {
        let idle = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
        if let Err(error) = set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Min, idle) {
            log::warn!("cannot lower a background thread's priority: {error}");
        }
    };
    let builder = rayon::ThreadPoolBuilder::new().num_threads(count).start_handler(step_back);
    Ok(builder.thread_name(|index| format!("background-{index}")).build()?)
}

/// Runs `work` in the pool while the other threads stay awake: waking one takes longer than most operators do.
/// Put it around a whole search, so that its steps do not each enter the pool.
pub fn with_threads_awake<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if LEADS.get() {
        return work();
    }
    rayon::scope(|_| {
        let (leader, finished) = (rayon::current_thread_index(), Arc::new(AtomicBool::new(false)));
        let flag = Arc::clone(&finished);
        rayon::spawn_broadcast(move |thread| {
            if Some(thread.index()) != leader && !LEADS.get() {
                watch_for_work(&flag);
            }
        });
        let led_before = LEADS.replace(true);
        let result = work();
        LEADS.set(led_before);
        finished.store(true, Ordering::Relaxed);
        result
    })
}

fn watch_for_work(finished: &AtomicBool) {
    let mut worked_at = Instant::now();
    while !finished.load(Ordering::Relaxed) && worked_at.elapsed() < LONGEST_WATCH {
        match rayon::yield_now() {
            Some(rayon::Yield::Executed) => worked_at = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
}

/// Runs `work` on each task. Threads take them from opposite ends, so that each meets much the same data in one
/// layer after another.
pub fn share<Task>(tasks: impl DoubleEndedIterator<Item = Task> + Send, work: impl Fn(Task) + Sync) {
    let threads = rayon::current_num_threads().min(tasks.size_hint().1.unwrap_or(usize::MAX));
    if threads <= 1 {
        return tasks.for_each(work);
    }
    let tasks = Mutex::new(tasks);
    let drain = |thread: usize| {
        let take = || {
            let mut tasks = crate::sync::lock(&tasks);
            if thread.is_multiple_of(2) { tasks.next() } else { tasks.next_back() }
        };
        std::iter::from_fn(take).for_each(&work);
    };
    rayon::in_place_scope(|scope| {
        (1..threads).for_each(|thread| scope.spawn(move |_| drain(thread)));
        drain(0);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_on_several_threads_each_get_every_task_done_once() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let count_up = || {
            let mut counts = [0; 37];
            for _ in 0..100 {
                pool.install(|| with_threads_awake(|| share(counts.iter_mut(), |count| *count += 1)));
            }
            assert_eq!(counts, [100; 37]);
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(count_up))));
    }
}
