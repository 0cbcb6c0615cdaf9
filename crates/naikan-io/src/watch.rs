//! Following long work from outside, and stopping it.

use std::cell::RefCell;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

thread_local! {
    static CURRENT: RefCell<Watch> = RefCell::default();
}

/// What work would have shown on standard error. `bar` tells its progress bars apart.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Event {
    /// A [`note`](crate::note).
    Note(String),
    /// A [warning](crate::warn).
    Warning(String),
    /// A step of `total` items, or of so many bytes, has begun.
    Started { bar: u64, label: String, total: u64, counts_bytes: bool },
    /// The step has a new label.
    Renamed { bar: u64, label: String },
    /// So many more of its items are done.
    Advanced { bar: u64, items: u64 },
    /// The step is over, whether or not all of it was done.
    Finished { bar: u64 },
}

/// Takes the place of the terminal for some work, and can interrupt it. That is for a program with
/// a display of its own, such as a notebook. The default watch is the terminal, and never interrupts.
///
/// ```
/// use naikan_io::{Error, Event, Watch, check_interrupt, warn};
///
/// let (sender, events) = std::sync::mpsc::channel();
/// let watch = Watch::new(move |event| drop(sender.send(event)));
/// watch.over(|| warn("few rows"));
/// assert_eq!(events.recv(), Ok(Event::Warning("few rows".into())));
///
/// watch.interrupt();
/// assert!(matches!(watch.over(check_interrupt), Err(Error::Interrupted)));
/// assert!(check_interrupt().is_ok());
/// ```
#[derive(Clone, Default)]
pub struct Watch(Option<Arc<Watcher>>);

struct Watcher {
    on_event: Box<dyn Fn(Event) + Send + Sync>,
    is_interrupted: AtomicBool,
}

// `Progress` holds a watch, and was released as safe to unwind. A panic leaves the flag whole, and
// the function is `Sync`, so its own state is guarded as it is between threads.
impl RefUnwindSafe for Watcher {}

impl Watch {
    /// One that gives each event to `on_event`, on the thread that does the work.
    pub fn new(on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let watcher = Watcher { on_event: Box::new(on_event), is_interrupted: false.into() };
        Self(Some(Arc::new(watcher)))
    }

    /// The one that this thread works under. Work that starts threads passes it on to them.
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    /// Does `work` on this thread, under this watch.
    pub fn over<T>(&self, work: impl FnOnce() -> T) -> T {
        let _outer = Outer(CURRENT.replace(self.clone()));
        work()
    }

    /// Makes every later [`check_interrupt`] under this watch fail. Any thread may call it.
    pub fn interrupt(&self) {
        if let Some(watcher) = &self.0 {
            watcher.is_interrupted.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn tell(&self, event: Event) {
        if let Some(watcher) = &self.0 {
            (watcher.on_event)(event);
        }
    }

    fn is_interrupted(&self) -> bool {
        self.0.as_ref().is_some_and(|watcher| watcher.is_interrupted.load(Ordering::Relaxed))
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").finish_non_exhaustive()
    }
}

/// Puts the watch from before back, even after a panic.
struct Outer(Watch);

impl Drop for Outer {
    fn drop(&mut self) {
        CURRENT.set(std::mem::take(&mut self.0));
    }
}

/// [`Error::Interrupted`] if this thread's [`Watch`] has been interrupted. Long loops call it.
pub fn check_interrupt() -> Result<()> {
    if CURRENT.with_borrow(Watch::is_interrupted) { Err(Error::Interrupted) } else { Ok(()) }
}
