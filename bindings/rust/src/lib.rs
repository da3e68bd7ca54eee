//! Tells a parallel program who was late, where, and why.
//!
//! ```
//! laggard::scope!("solve");
//! for sweep in 0..100 {
//!     laggard::set_int("sweep", sweep);
//!     let _level = laggard::Scope::new(&format!("level {}", sweep % 4));
//! }
//! ```
//!
//! Nothing is recorded unless the program is started with `LAGGARD=1`, or by `laggard run`. The
//! crate holds the whole runtime, so the first needs nothing installed. Where `liblaggard.so` is
//! loaded, as it is by the second, the crate uses that instead.
//!
//! With the feature `tracing`, `Layer` records the spans of the `tracing` crate.

mod api;
#[cfg(feature = "tracing")]
mod layer;
mod long_runs;
mod own;
mod scope;

use api::{api, with_c_string};
#[cfg(feature = "tracing")]
pub use layer::Layer;
pub use long_runs::{
    checkpoint_begin, checkpoint_durable, checkpoint_end, restart_begin, restart_end, trigger,
};
pub use scope::Scope;

/// Whether this process is being recorded.
#[inline]
pub fn is_enabled() -> bool {
    api().is_some()
}

/// Sets an attribute for what follows on this thread. A finding shows those of its worst delay.
#[inline]
pub fn set_int(key: &str, value: i64) {
    if let Some(api) = api() {
        // SAFETY: the key is terminated.
        with_c_string(key, |key| unsafe { (api.set_int)(key, value) });
    }
}

/// As [`set_int`], for a floating-point value.
#[inline]
pub fn set_double(key: &str, value: f64) {
    if let Some(api) = api() {
        // SAFETY: the key is terminated.
        with_c_string(key, |key| unsafe { (api.set_double)(key, value) });
    }
}

/// As [`set_int`], for text. Each distinct value counts against the limit on names.
#[inline]
pub fn set_string(key: &str, value: &str) {
    if let Some(api) = api() {
        with_c_string(key, |key| {
            // SAFETY: both are terminated.
            with_c_string(value, |value| unsafe { (api.set_string)(key, value) })
        });
    }
}

/// Returns once everything that has ended so far, on any thread, is in the run's files.
pub fn flush() {
    if let Some(api) = api() {
        // SAFETY: no preconditions.
        unsafe { (api.flush)() }
    }
}

/// Leaves what the whole process does out of the run, until [`resume`]. Pauses do not nest.
pub fn pause() {
    if let Some(api) = api() {
        // SAFETY: no preconditions.
        unsafe { (api.pause)() }
    }
}

/// Ends a pause.
pub fn resume() {
    if let Some(api) = api() {
        // SAFETY: no preconditions.
        unsafe { (api.resume)() }
    }
}
