//! The adapter for GCC's OpenMP runtime, libgomp, which has no tools interface.
//!
//! [`attach`] redirects a module's interesting calls to wrappers, each of which tells the probe and
//! then passes the call on. Exporting libgomp's names would be simpler, but:
//!
//! - A process may hold several libgomps, and an export cannot tell which one its caller was bound to.
//! - It would depend on the order of linking, and let a linker drop libgomp as not needed.
//! - It would be in the way while recording is off, and on runtimes that report through OMPT.
//!
//! `binding` does the redirecting, `functions` lists the calls, and `entry` is the way into a wrapper.

mod binding;
mod entry;
mod functions;
mod locks;
mod shelf;
mod taskloops;
mod tasks;
mod teams;
mod unseen;
mod workshares;

pub use binding::attach;
pub use entry::is_in_caller_of_bodies;
pub use unseen::warn_of_unseen;

use laggard_probe::{ThreadRecorder, is_enabled, with_thread};

/// Runs `event` with this thread's recorder, if there is one.
#[inline(always)]
fn record<T>(event: impl FnOnce(&mut ThreadRecorder) -> T) -> Option<T> {
    let mut result = None;
    if is_enabled() {
        with_thread(|thread| result = Some(event(thread)));
    }
    result
}
