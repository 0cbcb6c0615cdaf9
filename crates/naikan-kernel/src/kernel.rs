use std::num::NonZeroUsize;

use crate::simd::Instructions;

/// Fewer multiplications than this are not worth a second thread.
const SMALL_WORK: usize = 1 << 16;

/// A set of vector instructions that this processor has, and a number of threads.
#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    pub(crate) instructions: Instructions,
    threads: NonZeroUsize,
}

impl Kernel {
    /// The fastest kernel for this processor, with one thread. There is none unless it has AVX2 or
    /// NEON.
    pub fn detect() -> Option<Self> {
        Self::available().next()
    }

    /// Every kernel that this processor can run, fastest first. They give the same results.
    pub fn available() -> impl Iterator<Item = Self> {
        let threads = NonZeroUsize::MIN;
        Instructions::available().map(move |instructions| Self { instructions, threads })
    }

    /// Sets the most threads that work at once, the caller's included.
    pub fn with_threads(self, threads: NonZeroUsize) -> Self {
        Self { threads, ..self }
    }

    /// The name of its instructions: `AVX-512`, `AVX2` or `NEON`.
    pub fn name(&self) -> &'static str {
        self.instructions.name()
    }

    /// The threads to use for so many multiplications.
    pub(crate) fn threads_for(&self, multiplications: usize) -> usize {
        if multiplications < SMALL_WORK { 1 } else { self.threads.get() }
    }
}
