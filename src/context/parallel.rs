//! Spreads the reading and parsing of many files over the cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

const MAX_THREADS: usize = 8;

/// Maps `items` on several threads, and keeps their order. Each thread gets a state of its own from
/// `new_state`, such as a handle to git's objects, which threads cannot share.
pub fn map_in_parallel<T: Sync, S, R: Send>(
    items: &[T],
    new_state: impl Fn() -> S + Sync,
    map: impl Fn(&S, &T) -> R + Sync,
) -> Vec<R> {
    let next_index = AtomicUsize::new(0);
    let work = || {
        let state = new_state();
        let mut results = Vec::new();
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else {
                return results;
            };
            results.push((index, map(&state, item)));
        }
    };

    let cores = thread::available_parallelism().map_or(1, usize::from);
    let thread_count = cores.min(MAX_THREADS).min(items.len());
    let mut results = Vec::with_capacity(items.len());
    thread::scope(|scope| {
        let threads: Vec<_> = (0..thread_count).map(|_| scope.spawn(work)).collect();
        for thread in threads {
            match thread.join() {
                Ok(part) => results.extend(part),
                // Propagate the panic: with results missing, the rest would not line up with
                // `items`.
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
    });

    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
