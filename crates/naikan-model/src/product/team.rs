//! libtorch's own OpenMP threads. They spin between its operations, so a second pool would have to
//! fight them for the cores.
#![allow(unsafe_code, reason = "it calls OpenMP's C interface")]

use std::ffi::{c_uint, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::os::unix::Library;

type Parallel = unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, c_uint, c_uint);

#[derive(Clone, Copy)]
pub(super) struct Team(Parallel);

impl Team {
    /// Nothing if libtorch was built without OpenMP.
    pub(super) fn find() -> Option<Self> {
        // SAFETY: this is the symbol's type in the ABI of GCC's runtime, which LLVM's and Intel's share.
        static TEAM: LazyLock<Option<Team>> = LazyLock::new(|| unsafe {
            Library::this().get::<Parallel>(b"GOMP_parallel\0").ok().map(|symbol| Team(*symbol))
        });
        *TEAM
    }

    pub(super) fn size(self) -> usize {
        tch::get_num_threads().max(1) as usize
    }

    /// Does `work` for each of `0..tasks`. The threads take them in turn, so one that is held up
    /// does fewer.
    pub(super) fn each(self, tasks: usize, work: impl Fn(usize) + Sync) {
        extern "C" fn enter(worker: *mut c_void) {
            // SAFETY: `each` passes a pointer to this type, and waits for every thread.
            unsafe { (*worker.cast::<&(dyn Fn() + Sync)>())() }
        }
        let next = AtomicUsize::new(0);
        let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&task| task < tasks);
        let mut worker: &(dyn Fn() + Sync) = &|| std::iter::from_fn(take).for_each(&work);
        if tasks < 2 {
            return worker();
        }
        // Always the whole team, since the runtime ends the threads that a smaller one leaves out.
        // SAFETY: `worker` is `Sync`, and outlives the call.
        unsafe { (self.0)(enter, (&raw mut worker).cast(), self.size() as c_uint, 0) }
    }
}
