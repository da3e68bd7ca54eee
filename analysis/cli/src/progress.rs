//! A line of progress on a terminal, which appears only when work is slow, and leaves no trace.
//!
//! The work only counts. A thread draws, so the line also moves while nothing can be counted.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use laggard_progress::{Watcher, Work};
use laggard_words::{WIDTH, shorten};

const FIRST_AFTER: Duration = Duration::from_millis(500);
const PERIOD: Duration = Duration::from_millis(200);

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

/// Shows the newest piece of work on standard error.
pub struct OnTerminal;

impl Watcher for OnTerminal {
    fn begin(&self, work: &Arc<Work>) {
        static DRAWER: Once = Once::new();
        DRAWER.call_once(|| {
            if io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|it| it != "dumb")
            {
                // Without a thread the work goes on unseen.
                let _ = std::thread::Builder::new().spawn(keep_drawing);
            }
        });
        line().work.push(work.clone());
    }

    fn end(&self, work: &Arc<Work>) {
        let mut line = line();
        line.work.retain(|other| !Arc::ptr_eq(other, work));
        if line.work.is_empty() {
            line.erase();
        }
    }

    fn remark(&self, text: &str) {
        crate::terminal::say(text);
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

fn describe(work: &Work, elapsed: Duration) -> String {
    let done = work.done();
    let amount = match work.all {
        Some(all) => format!(": {:.0}%", done.min(all) as f64 * 100.0 / all.max(1) as f64),
        None if done > 0 => format!(": {done}"),
        None => String::new(),
    };
    format!("{}{amount} ({} s)", work.doing, elapsed.as_secs())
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
    let text = format!("\r{}\x1b[K", shorten(&describe(work, elapsed), width - 1));
    let _ = io::stderr().write_all(text.as_bytes());
    line.is_drawn = true;
}
