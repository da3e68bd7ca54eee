//! After an internal failure measurement stops, and the application goes on.

use std::panic::{AssertUnwindSafe, PanicHookInfo, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
static LACKS_MEMORY: AtomicBool = AtomicBool::new(false);
static PANICKED_AT: OnceLock<String> = OnceLock::new();

/// Runs `work`. A panic in it turns recording off, and goes no further.
#[inline(always)]
pub fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| fail(&HAS_PANICKED)).ok()
}

pub(crate) fn lack_memory() {
    fail(&LACKS_MEMORY);
}

pub(crate) fn has_lacked_memory() -> bool {
    LACKS_MEMORY.load(Relaxed)
}

#[cold]
fn fail(how: &AtomicBool) {
    how.store(true, Relaxed);
    crate::disable();
}

/// A panic hook that prints nothing, and keeps the place for [`failure`].
pub fn note_panic(panic: &PanicHookInfo) {
    if let Some(place) = panic.location() {
        let _ = PANICKED_AT.set(format!(" at {}:{}", place.file(), place.line()));
    }
}

/// Why measurement has stopped, if it has.
pub fn failure() -> Option<String> {
    let why = if has_lacked_memory() {
        "the process ran out of memory".into()
    } else if HAS_PANICKED.load(Relaxed) {
        format!("of an internal error{}", PANICKED_AT.get().map_or("", String::as_str))
    } else {
        return None;
    };
    Some(format!("measurement stopped early because {why}; the application was not stopped"))
}
