use std::sync::atomic::{AtomicUsize, Ordering};

/// What all workers together may hold.
const MEMORY: usize = 6 << 30;
/// A search holds about this many matrices of the features' size: the features, its own rows of
/// them, their scaled and weighted copies, and the Hessian with its factors.
const COPIES: usize = 7;

/// Does `work` for each of `keys`, such as layers and positions, in parallel, and returns the
/// results in order, or the first error.
///
/// `work` should load its own features, of at most `values` numbers, and drop them. Only as many
/// run at once as keep their searches within 6 GiB together, so memory does not grow with the
/// number of keys or cores.
///
/// ```
/// use naikan_linalg::faer::Mat;
/// use naikan_probe::{Learner, sweep};
///
/// let load = |layer: usize| Mat::from_fn(4, 8, |row, column| (layer + row * column) as f64);
/// let probes = sweep(&[0, 1, 2], 4 * 8, |&layer| Learner::logistic().fit(load(layer), &["a", "a", "b", "b"]))?;
/// assert!(probes.iter().all(|probe| probe.converged()));
/// # Ok::<(), naikan_probe::Error>(())
/// ```
pub fn sweep<K: Sync, T: Send, E: Send>(
    keys: &[K],
    values: usize,
    work: impl Fn(&K) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let workers = (MEMORY / values.max(1).saturating_mul(8 * COPIES))
        .clamp(1, naikan_linalg::kernels::threads());
    let next = AtomicUsize::new(0);
    let watch = naikan_io::Watch::current();
    let worker = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(key) = keys.get(index) else { return done };
            let result = watch.over(|| work(key));
            if result.is_err() {
                next.store(keys.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    // Not rayon's own loop: a thread that waits inside a matrix product would start another key.
    let mut done: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..workers).map(|_| scope.spawn(worker)).collect();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined
            .flat_map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
