//! Keeps libtorch's idle threads from holding the cores.
//!
//! After each operation, the threads of GCC's OpenMP spin for some milliseconds. They then take the
//! cores from our kernel's threads, and beside another busy process from each other, which slows a
//! run tenfold. `OMP_WAIT_POLICY` would stop that, but it is read before `main`.
//!
//! The runtime's manual gives one other way (under `GOMP_SPINCOUNT`): its threads sleep almost at
//! once while they outnumber the processors. So we start such a team, which never works.

/// Does nothing after the first call, or where libtorch uses another runtime.
pub(crate) fn let_idle_threads_sleep() {
    #[cfg(target_os = "linux")]
    {
        static STARTED: std::sync::Once = std::sync::Once::new();
        STARTED.call_once(gcc::start_idle_team);
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "it calls OpenMP's C interface")]
mod gcc {
    use std::ffi::{c_int, c_uint, c_void};
    use std::{ptr, thread};

    type Processors = unsafe extern "C" fn() -> c_int;
    type Parallel = unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, c_uint, c_uint);

    extern "C" fn do_nothing(_: *mut c_void) {}

    pub(super) fn start_idle_team() {
        let Some((processors, parallel)) = functions() else { return };
        let lead = move || {
            // SAFETY: the function that each thread calls touches nothing.
            unsafe { parallel(do_nothing, ptr::null_mut(), processors() as c_uint + 1, 0) };
            // A team lasts as long as the thread that started it.
            loop {
                thread::park();
            }
        };
        if let Err(cause) = thread::Builder::new().name("idle-openmp".into()).spawn(lead) {
            naikan_io::warn(format!("runs may be slow, since a thread could not start: {cause}"));
        }
    }

    fn functions() -> Option<(Processors, Parallel)> {
        // A symbol is also looked for in the libraries that this one needs.
        let program = crate::device::main_library().ok()?;
        // SAFETY: these are the symbols' types in the runtime's ABI, and it is never unloaded.
        unsafe {
            let processors = *program.get::<Processors>(b"omp_get_num_procs\0").ok()?;
            let parallel = *program.get::<Parallel>(b"GOMP_parallel\0").ok()?;
            Some((processors, parallel))
        }
    }
}
