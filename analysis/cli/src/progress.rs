//! A line of progress on a terminal, which appears only when work is slow, and leaves no trace.
//!
//! The work only counts. A thread shows that, so the line also moves while nothing can be counted.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use laggard_progress::{Watcher, Work};
use laggard_words::printable;
use parking_lot::Mutex;

const FIRST_AFTER: Duration = Duration::from_millis(500);
const PERIOD: Duration = Duration::from_millis(200);

struct Line {
    /// Innermost last.
    work: Vec<Arc<Work>>,
    /// While it is shown.
    bar: Option<ProgressBar>,
    is_hidden: bool,
}

static LINE: Mutex<Line> = Mutex::new(Line { work: Vec::new(), bar: None, is_hidden: false });

/// Shows the newest piece of work on standard error.
pub struct OnTerminal;

impl Watcher for OnTerminal {
    fn begin(&self, work: &Arc<Work>) {
        static SHOWING: LazyLock<()> = LazyLock::new(|| {
            if !ProgressDrawTarget::stderr().is_hidden() {
                // Without a thread the work goes on unseen.
                let _ = std::thread::Builder::new().spawn(keep_showing);
            }
        });
        LazyLock::force(&SHOWING);
        LINE.lock().work.push(work.clone());
    }

    fn end(&self, work: &Arc<Work>) {
        let mut line = LINE.lock();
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
    LINE.lock().is_hidden = true;
}

/// Writes to the terminal with the line out of the way.
pub fn aside<T>(write: impl FnOnce() -> T) -> T {
    let mut line = LINE.lock();
    line.erase();
    write()
}

impl Line {
    fn erase(&mut self) {
        self.bar.take().inspect(ProgressBar::finish_and_clear);
    }

    fn show(&mut self, elapsed: Duration) {
        let foreground = rustix::termios::tcgetpgrp(io::stderr());
        let is_behind = foreground.is_ok_and(|group| group != rustix::process::getpgrp());
        let Some(work) = self.work.last().filter(|_| !self.is_hidden && !is_behind) else { return };
        let style = || ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
        let bar = self.bar.get_or_insert_with(|| ProgressBar::no_length().with_style(style()));
        bar.set_message(describe(work, elapsed));
    }
}

fn describe(work: &Work, elapsed: Duration) -> String {
    let done = work.done();
    let amount = match work.all {
        Some(all) => format!(": {:.0}%", done.min(all) as f64 * 100.0 / all.max(1) as f64),
        None if done > 0 => format!(": {done}"),
        None => String::new(),
    };
    format!("{}{amount} ({} s)", printable(&work.doing), elapsed.as_secs())
}

fn keep_showing() {
    let start = Instant::now();
    std::thread::sleep(FIRST_AFTER);
    loop {
        LINE.lock().show(start.elapsed());
        std::thread::sleep(PERIOD);
    }
}
