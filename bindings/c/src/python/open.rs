//! The regions that Python has open on this thread.
//!
//! The package needs them to suspend a generator's regions, and to tell how deep it has recursed.
//! `_stack.py` does the same for an interpreter that cannot call these.

use std::cell::RefCell;

use laggard_probe::{KeepErrno, is_enabled, with_thread, with_thread_to_open};

/// Copies of the names, outermost first, so that nothing of Python's is held when the thread ends.
struct Names {
    text: Vec<u8>,
    /// Where each begins in `text`.
    starts: Vec<usize>,
}

impl Names {
    fn get(&self, depth: usize) -> Option<&[u8]> {
        let end = self.starts.get(depth.checked_add(1)?).copied().unwrap_or(self.text.len());
        self.text.get(*self.starts.get(depth)?..end)
    }

    fn push(&mut self, name: &[u8]) {
        let has_room = self.text.capacity() - self.text.len() >= name.len()
            && self.starts.capacity() > self.starts.len();
        if has_room || self.grow(name.len()) {
            self.starts.push(self.text.len());
            self.text.extend_from_slice(name);
        }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) -> bool {
        let _errno = KeepErrno::default();
        self.text.try_reserve(bytes).and(self.starts.try_reserve(1)).is_ok()
    }

    /// As in the recorder, an end closes what was left open inside it.
    fn close(&mut self, name: &[u8]) {
        if let Some(depth) = (0..self.starts.len()).rfind(|&depth| self.get(depth) == Some(name)) {
            self.text.truncate(self.starts[depth]);
            self.starts.truncate(depth);
        }
    }
}

thread_local! {
    static NAMES: RefCell<Names> =
        const { RefCell::new(Names { text: Vec::new(), starts: Vec::new() }) };
}

/// `None` once the thread's destructors have run.
#[inline(always)]
fn with_names<T>(work: impl FnOnce(&mut Names) -> T) -> Option<T> {
    NAMES.try_with(|names| names.try_borrow_mut().ok().map(|mut names| work(&mut names))).ok()?
}

pub fn begin(name: &[u8]) {
    with_names(|names| names.push(name));
    if is_enabled() {
        with_thread_to_open(|thread| thread.begin(name));
    }
}

pub fn end(name: &[u8]) {
    if is_enabled() {
        with_thread(|thread| thread.end(name));
    }
    with_names(|names| names.close(name));
}

pub fn depth() -> usize {
    with_names(|names| names.starts.len()).unwrap_or(0)
}

/// Shows the name of the region that is inside `depth` others, if there is one.
pub fn with_name_at<T>(depth: usize, take: impl FnOnce(&[u8]) -> T) -> Option<T> {
    with_names(|names| names.get(depth).map(take))?
}
