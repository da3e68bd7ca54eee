//! `liblaggard_tune`: what `laggard run --io --tune` preloads, in front of `liblaggard_io`. `docs/guides/tuning.md`
//! has the method.

mod hints;
mod pace;
mod reads;
mod stream;

use std::ffi::{c_char, c_int};

// SAFETY: these are the definitions in `bindings/c`.
unsafe extern "C" {
    safe fn laggard_io1_read_ahead(descriptor: c_int, reads: u64, saved_ns: i64);
    fn laggard_io1_hinted(path: *const c_char, hints: *const c_char, untuned_bandwidth: f64);
}
