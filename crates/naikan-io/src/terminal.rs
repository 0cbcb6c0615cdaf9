use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::{Error, Event, Result, Watch};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A progress bar on standard error, cleared when dropped. Where standard error is not a
/// terminal, as in a job's log, it is one line that names the work. Under a [`Watch`] it is events.
#[derive(Debug)]
pub struct Progress(Shown);

#[derive(Debug)]
enum Shown {
    Nowhere,
    OnTerminal(ProgressBar),
    Watched { watch: Watch, bar: u64 },
}

impl Progress {
    /// A bar over `total` items. With none, it shows nothing.
    pub fn new(label: &str, total: usize) -> Self {
        if total == 0 {
            return Self(Shown::Nowhere);
        }
        Self::start(label, total as u64, false)
    }

    pub(crate) fn start(label: &str, total: u64, counts_bytes: bool) -> Self {
        static NEXT_BAR: AtomicU64 = AtomicU64::new(0);
        let watch = Watch::current();
        if watch.is_terminal() {
            return Self(Shown::OnTerminal(terminal_bar(label, total, counts_bytes)));
        }
        let bar = NEXT_BAR.fetch_add(1, Ordering::Relaxed);
        watch.tell(Event::Started { bar, label: label.into(), total, counts_bytes });
        Self(Shown::Watched { watch, bar })
    }

    /// Changes the text before the bar.
    pub fn set_label(&self, label: &str) {
        match &self.0 {
            Shown::Nowhere => {}
            Shown::OnTerminal(bar) => bar.set_message(label.to_owned()),
            Shown::Watched { watch, bar } => {
                watch.tell(Event::Renamed { bar: *bar, label: label.into() });
            }
        }
    }

    /// Counts `items` more as done.
    pub fn advance(&self, items: usize) {
        let items = items as u64;
        match &self.0 {
            Shown::Nowhere => {}
            Shown::OnTerminal(bar) => bar.inc(items),
            Shown::Watched { watch, bar } => watch.tell(Event::Advanced { bar: *bar, items }),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        match &self.0 {
            Shown::Nowhere => {}
            Shown::OnTerminal(bar) => {
                bar.finish_and_clear();
                BARS.remove(bar);
            }
            Shown::Watched { watch, bar } => watch.tell(Event::Finished { bar: *bar }),
        }
    }
}

fn terminal_bar(label: &str, total: u64, counts_bytes: bool) -> ProgressBar {
    if !std::io::stderr().is_terminal() {
        note(label);
    }
    let count = if counts_bytes { "{bytes}/{total_bytes}" } else { "{pos}/{len}" };
    let template = format!("{{msg}} [{{wide_bar}}] {count}, {{eta}} left");
    let style = ProgressStyle::with_template(&template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ");
    let bar = BARS.add(ProgressBar::new(total).with_style(style).with_message(label.to_owned()));
    bar.enable_steady_tick(Duration::from_millis(500));
    bar
}

/// Prints a line on standard error without tearing a progress bar, or gives it to the [`Watch`].
pub fn note(line: impl Display) {
    let watch = Watch::current();
    if watch.is_terminal() {
        // With standard error gone there is nowhere to say so.
        BARS.suspend(|| writeln!(std::io::stderr(), "{line}").ok());
    } else {
        watch.tell(Event::Note(line.to_string()));
    }
}

/// A [`note`] that is marked as a warning.
pub fn warn(message: impl Display) {
    let watch = Watch::current();
    if watch.is_terminal() {
        note(format_args!("warning: {message}"));
    } else {
        watch.tell(Event::Warning(message.to_string()));
    }
}

/// A [`warn`] that is left out if this process has given the same one before.
pub fn warn_once(message: impl Display) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_new = SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(message.to_string());
    if is_new {
        warn(message);
    }
}

/// Prints a line of results on standard output. Unlike `println!` it does not panic when the
/// reader, such as `head`, has left.
pub fn print(line: impl Display) -> Result<()> {
    match BARS.suspend(|| writeln!(std::io::stdout(), "{line}")) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Write { path: "standard output".into(), cause })
        }
        _ => Ok(()),
    }
}

/// Ends a command: an error becomes one line on standard error and a failing status.
pub fn exit_code(result: std::result::Result<(), impl Display>) -> ExitCode {
    result.map_or_else(
        |error| {
            note(format_args!("error: {error}"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
