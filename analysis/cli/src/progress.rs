//! A line of progress on a terminal, which appears only when work is slow, and leaves no trace.
//!
//! The work only counts. A thread draws, so the line also moves while nothing can be counted.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use crate::terminal::{WIDTH, shorten};

const FIRST_AFTER: Duration = Duration::from_millis(500);
const PERIOD: Duration = Duration::from_millis(200);

struct Work {
    doing: String,
    done: AtomicU64,
    all: Option<u64>,
}

struct Line {
    /// Innermost last.
    work: Vec<Arc<Work>>,
    is_drawn: bool,
    is_hidden: bool,
}

fn line() -> MutexGuard<'static, Line> {
    static LINE: Mutex<Line> =
        Mutex::new(Line { work: Vec::new(), is_drawn: false, is_hidden: false });
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A piece of work. It is shown until it is dropped, except while a newer one is.
pub struct Progress(Arc<Work>);

impl Progress {
    /// `doing` reads like "reading processes". With `all` the line has a percentage, and otherwise a count.
    pub fn start(doing: impl Into<String>, all: Option<u64>) -> Self {
        static DRAWER: Once = Once::new();
        DRAWER.call_once(|| {
            if io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|it| it != "dumb")
            {
                // Without a thread the work goes on unseen.
                let _ = std::thread::Builder::new().spawn(keep_drawing);
            }
        });
        let work = Arc::new(Work { doing: doing.into(), done: AtomicU64::new(0), all });
        line().work.push(work.clone());
        Self(work)
    }

    pub fn advance(&self, more: u64) {
        self.0.done.fetch_add(more, Ordering::Relaxed);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let mut line = line();
        line.work.retain(|work| !Arc::ptr_eq(work, &self.0));
        if line.work.is_empty() {
            line.erase();
        }
    }
}

/// For a command that has the screen to itself.
pub fn hide() {
    line().is_hidden = true;
}

/// Writes to the terminal with the line out of the way.
pub fn aside<T>(write: impl FnOnce() -> T) -> T {
    let mut line = line();
    line.erase();
    write()
}

impl Line {
    fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            let _ = io::stderr().write_all(b"\r\x1b[K");
        }
    }
}

impl Work {
    fn text(&self, elapsed: Duration) -> String {
        let done = self.done.load(Ordering::Relaxed);
        let amount = match self.all {
            Some(all) => format!(": {:.0}%", done.min(all) as f64 * 100.0 / all.max(1) as f64),
            None if done > 0 => format!(": {done}"),
            None => String::new(),
        };
        format!("{}{amount} ({} s)", self.doing, elapsed.as_secs())
    }
}

fn keep_drawing() {
    let start = Instant::now();
    std::thread::sleep(FIRST_AFTER);
    loop {
        draw(start.elapsed());
        std::thread::sleep(PERIOD);
    }
}

fn draw(elapsed: Duration) {
    use rustix::termios::{tcgetpgrp, tcgetwinsize};
    let mut line = line();
    let is_behind = tcgetpgrp(io::stderr()).is_ok_and(|group| group != rustix::process::getpgrp());
    let Some(work) = line.work.last().filter(|_| !line.is_hidden && !is_behind) else { return };
    // A line that wraps cannot be erased.
    let columns = tcgetwinsize(io::stderr()).map_or(0, |size| size.ws_col.into());
    let width = if columns < 8 { WIDTH } else { columns };
    let text = format!("\r{}\x1b[K", shorten(&work.text(elapsed), width - 1));
    let _ = io::stderr().write_all(text.as_bytes());
    line.is_drawn = true;
}
