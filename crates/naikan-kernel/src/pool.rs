//! Threads that help with the tasks of a job, if they get a core in time.
//!
//! The caller works through the tasks itself, and waits only for those that a helper has begun.
//! OpenMP and rayon's scopes also wait for threads that have not started. When another process
//! holds a core, that costs a time slice for each of a token's hundred products.
#![allow(unsafe_code, reason = "helpers call a closure that borrows from the caller's stack")]

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a thread stays awake without work. It covers the gaps between a token's products.
const PATIENCE: Duration = Duration::from_micros(300);

type Work<'a> = dyn Fn(usize) + Sync + 'a;

struct Job {
    /// It is valid only while some task is unfinished.
    work: *const Work<'static>,
    tasks: usize,
    /// For the caller and then for each helper that may take part, how many tasks of its share are
    /// begun.
    begun: Vec<AtomicUsize>,
    finished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    caller: Thread,
}

// SAFETY: `work` points to a closure that is `Sync`, and the other fields are `Send` and `Sync`.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

struct Pool {
    helpers: Vec<Thread>,
    latest: Option<Arc<Job>>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { helpers: Vec::new(), latest: None });
static JOBS_POSTED: AtomicUsize = AtomicUsize::new(0);

/// Calls `work` once for each of `0..tasks`, on up to `threads` threads.
pub(crate) fn each(threads: usize, tasks: usize, work: &Work<'_>) {
    if threads < 2 || tasks < 2 {
        return (0..tasks).for_each(work);
    }
    let job = Arc::new(Job {
        // SAFETY: only the lifetime changes. This function neither returns nor unwinds from the
        // moment that the job is posted until all its tasks are finished.
        work: unsafe { std::mem::transmute::<&Work<'_>, &Work<'static>>(work) },
        tasks,
        begun: (0..threads.min(tasks)).map(|_| AtomicUsize::new(0)).collect(),
        finished: AtomicUsize::new(0),
        panic: Mutex::new(None),
        caller: thread::current(),
    });
    post(&job);
    job.take_tasks(0);
    wait_until(|| job.finished.load(Ordering::Acquire) == tasks);
    if let Some(panic) = lock(&job.panic).take() {
        resume_unwind(panic);
    }
}

/// Part `index` of `0..total` in `count` nearly equal parts, each starting at a multiple of `unit`.
pub(crate) fn part(total: usize, unit: usize, count: usize, index: usize) -> Range<usize> {
    let bound = |index: usize| (total.div_ceil(unit) * index / count * unit).min(total);
    bound(index)..bound(index + 1)
}

fn post(job: &Arc<Job>) {
    let mut pool = lock(&POOL);
    for number in pool.helpers.len()..job.helpers() {
        let builder = thread::Builder::new().name("naikan-kernel".into());
        // If the system gives no more threads, those that exist do the work.
        let Ok(helper) = builder.spawn(move || help(number)) else { break };
        pool.helpers.push(helper.thread().clone());
    }
    let helpers = Vec::from_iter(pool.helpers.iter().take(job.helpers()).cloned());
    pool.latest = Some(Arc::clone(job));
    drop(pool);
    JOBS_POSTED.fetch_add(1, Ordering::Release);
    helpers.iter().for_each(Thread::unpark);
}

fn help(number: usize) {
    loop {
        let seen = JOBS_POSTED.load(Ordering::Acquire);
        let latest = lock(&POOL).latest.clone();
        match latest {
            Some(job) if number < job.helpers() => {
                job.take_tasks(1 + number);
                job.caller.unpark();
                wait_until(|| JOBS_POSTED.load(Ordering::Acquire) != seen);
            }
            _ => thread::park(),
        }
    }
}

impl Job {
    fn helpers(&self) -> usize {
        self.begun.len() - 1
    }

    /// A thread starts with its own share, whose columns its cache may hold from the last job.
    fn take_tasks(&self, own_share: usize) {
        for share in (own_share..self.begun.len()).chain(0..own_share) {
            self.take_share(share);
        }
    }

    fn take_share(&self, share: usize) {
        let tasks = part(self.tasks, 1, self.begun.len(), share);
        loop {
            let task = tasks.start + self.begun[share].fetch_add(1, Ordering::Relaxed);
            if task >= tasks.end {
                return;
            }
            // SAFETY: this task is unfinished, so the caller is still in `each`.
            let work = unsafe { &*self.work };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(task))) {
                *lock(&self.panic) = Some(panic);
            }
            self.finished.fetch_add(1, Ordering::Release);
        }
    }
}

/// Stays awake for a while, and then sleeps. Whoever makes `is_ready` true must unpark this thread.
fn wait_until(is_ready: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_ready() {
        if start.elapsed() < PATIENCE {
            std::hint::spin_loop();
        } else {
            thread::park();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_on_several_threads_each_get_every_task_done_once() {
        let caller = || {
            for round in 0..500 {
                let counts = Vec::from_iter((0..round % 17).map(|_| AtomicUsize::new(0)));
                each(1 + round % 5, counts.len(), &|task| {
                    counts[task].fetch_add(1, Ordering::Relaxed);
                });
                assert!(counts.iter().all(|count| count.load(Ordering::Relaxed) == 1));
            }
        };
        thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(caller))));
    }

    #[test]
    fn a_panic_reaches_the_caller_after_all_other_tasks() {
        let finished = AtomicUsize::new(0);
        let outcome = catch_unwind(|| {
            each(3, 20, &|task| {
                assert_ne!(task, 4);
                finished.fetch_add(1, Ordering::Relaxed);
            });
        });
        assert!(outcome.is_err());
        assert_eq!(finished.into_inner(), 19);
    }
}
