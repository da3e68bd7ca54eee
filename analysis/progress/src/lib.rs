//! How slow work tells what it is doing, without knowing whether anybody listens.
//!
//! A library counts its work in a [`Progress`]. A program that wants to show it sets one [`Watcher`],
//! as it would set a logger. Without one, nothing is shown.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

static WATCHER: OnceLock<&dyn Watcher> = OnceLock::new();

/// Hears of work on any thread. Pieces of work may nest, and the newest is the innermost.
pub trait Watcher: Sync {
    /// Some work has begun. Its count may be read at any time.
    fn begin(&self, work: &Arc<Work>);
    /// That work has ended, well or not.
    fn end(&self, work: &Arc<Work>);
    /// The user should be told this now, and the work goes on.
    fn remark(&self, text: &str);
}

/// Sets the process's watcher, unless it has one.
pub fn watch(watcher: &'static dyn Watcher) {
    WATCHER.get_or_init(|| watcher);
}

/// Tells the user something that should not wait for the result.
pub fn remark(text: &str) {
    WATCHER.get().inspect(|watcher| watcher.remark(text));
}

/// A piece of work, as a watcher sees it.
pub struct Work {
    /// It reads like "reading processes".
    pub doing: String,
    /// The count at which it is whole, if that is known.
    pub all: Option<u64>,
    done: AtomicU64,
}

impl Work {
    /// The count so far.
    pub fn done(&self) -> u64 {
        self.done.load(Ordering::Relaxed)
    }
}

/// A piece of work, as its worker holds it. Dropping this ends it.
pub struct Progress(Arc<Work>);

impl Progress {
    /// The arguments are the fields of [`Work`].
    pub fn start(doing: impl Into<String>, all: Option<u64>) -> Self {
        let work = Arc::new(Work { doing: doing.into(), all, done: AtomicU64::new(0) });
        WATCHER.get().inspect(|watcher| watcher.begin(&work));
        Self(work)
    }

    /// Adds to the count.
    #[inline]
    pub fn advance(&self, more: u64) {
        self.0.done.fetch_add(more, Ordering::Relaxed);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        WATCHER.get().inspect(|watcher| watcher.end(&self.0));
    }
}
