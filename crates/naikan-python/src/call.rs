//! Doing a call's work on a thread of its own.
//!
//! The thread that called from Python waits without the GIL. It wakes to show progress, to run the
//! user's functions and to look for Ctrl-C. So the worker never touches Python, and none of the
//! caller's PyTorch modes, such as `autocast` or `inference_mode`, reaches our arithmetic.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

use naikan_io::{Event, Watch};
use pyo3::prelude::*;

use crate::error::{Caution, Result, refuse};

/// How often the caller looks for Ctrl-C.
const TICK: Duration = Duration::from_millis(100);
/// That of a program's main thread, on which the examples do the same work.
const STACK_BYTES: usize = 8 << 20;

/// The process that made the first call.
static PROCESS: OnceLock<u32> = OnceLock::new();
static WORKERS: Mutex<Workers> = Mutex::new(Workers { started: Vec::new(), exiting: None });

struct Workers {
    started: Vec<Worker>,
    /// Once Python is exiting, the thread that does so. No other may start work.
    exiting: Option<ThreadId>,
}

struct Worker {
    watch: Watch,
    thread: JoinHandle<()>,
}

type Task = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

enum Message {
    Event(Event),
    Task(Task),
    Done,
}

/// The worker's line to the thread that called.
#[derive(Clone)]
pub(crate) struct Caller(Sender<Message>);

impl Caller {
    /// What `task` gives on the caller's thread. If it raises, or the caller has left, there
    /// is nothing, and the caller has the exception.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        task: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = channel();
        self.send(Message::Task(Box::new(move |py| {
            answer.send(task(py)?).ok();
            Ok(())
        })));
        answered.recv().ok()
    }

    fn send(&self, message: Message) {
        // A caller that was interrupted listens no more.
        self.0.send(message).ok();
    }
}

/// Does `work` without the GIL. At Ctrl-C it raises at once, and the work ends at its
/// next check.
pub(crate) fn call<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    call_with_caller(py, |_| work())
}

/// [`call`] for work that needs Python on the way.
pub(crate) fn call_with_caller<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Caller) -> Result<T> + Send + 'static,
) -> Result<T> {
    let display = py.import("naikan._display")?.call_method0("Display")?;
    let (sender, mut messages) = channel();
    let (give, outcome) = channel();
    let caller = Caller(sender);
    let listener = caller.clone();
    let watch = Watch::new(move |event| listener.send(Message::Event(event)));
    start(&watch, move || {
        give.send(catch_unwind(AssertUnwindSafe(|| work(&caller)))).ok();
        caller.send(Message::Done);
    })?;

    let served = serve(&display, &mut messages);
    if served.is_err() {
        watch.interrupt();
    }
    display.call_method0("close")?;
    served?;
    match outcome.try_recv() {
        Ok(Ok(result)) => result,
        _ => refuse("naikan has a fault, which it has described on standard error"),
    }
}

fn start(watch: &Watch, work: impl FnOnce() + Send + 'static) -> Result<()> {
    if is_forked() {
        return refuse(
            "naikan's threads do not survive a fork; start the process with multiprocessing's \
             \"spawn\" method",
        );
    }
    let mut workers = workers();
    if workers.exiting.is_some_and(|exiting| exiting != thread::current().id()) {
        return refuse("Python is exiting");
    }
    workers.started.retain(|worker| !worker.thread.is_finished());
    let watched = watch.clone();
    let builder = thread::Builder::new().name("naikan".into()).stack_size(STACK_BYTES);
    match builder.spawn(move || watched.over(work)) {
        Ok(thread) => workers.started.push(Worker { watch: watch.clone(), thread }),
        Err(cause) => return refuse(format!("cannot start a thread: {cause}")),
    }
    Ok(())
}

/// Returns when the work is done, or with the first exception on this thread.
fn serve(display: &Bound<'_, PyAny>, messages: &mut Receiver<Message>) -> PyResult<()> {
    let py = display.py();
    loop {
        let messages = &mut *messages;
        match py.detach(move || messages.recv_timeout(TICK)) {
            Ok(Message::Done) => return Ok(()),
            Ok(Message::Event(event)) => show(display, event)?,
            Ok(Message::Task(task)) => task(py)?,
            Err(_) => drop(display.call_method0("tick")?),
        }
        py.check_signals()?;
    }
}

fn show(display: &Bound<'_, PyAny>, event: Event) -> PyResult<()> {
    let shown = match event {
        Event::Note(text) => display.call_method1("note", (text,)),
        Event::Warning(text) => {
            display.call_method1("warn", (text, display.py().get_type::<Caution>()))
        }
        Event::Started { bar, label, total, counts_bytes } => {
            display.call_method1("start", (bar, label, total, counts_bytes))
        }
        Event::Renamed { bar, label } => display.call_method1("rename", (bar, label)),
        Event::Advanced { bar, items } => display.call_method1("advance", (bar, items)),
        Event::Finished { bar } => display.call_method1("finish", (bar,)),
        other => display.call_method1("note", (format!("{other:?}"),)),
    };
    shown.map(drop)
}

/// Interrupts every worker and waits for it, since libtorch must not be unloaded under
/// one.
#[pyfunction]
pub(crate) fn end_all_work(py: Python<'_>) {
    if is_forked() {
        return;
    }
    let started = {
        let mut workers = workers();
        workers.exiting = Some(thread::current().id());
        std::mem::take(&mut workers.started)
    };
    for worker in &started {
        worker.watch.interrupt();
    }
    py.detach(|| started.into_iter().for_each(|worker| drop(worker.thread.join())));
}

fn is_forked() -> bool {
    *PROCESS.get_or_init(std::process::id) != std::process::id()
}

fn workers() -> MutexGuard<'static, Workers> {
    WORKERS.lock().unwrap_or_else(PoisonError::into_inner)
}
