//! ROCTx's ranges, as `roctx.h` declares them. Its old library and rocprofiler-sdk's have the same.

use std::ffi::{c_char, c_int};

use laggard_probe::{Range, c_bytes};

use crate::Reporter::Roctx;
use crate::slots::Slots;
use crate::wrappers::{Wrapper, wrappers};
use crate::{ask, begin, record};

/// By the library's id, each range that has been started.
static STARTED: Slots = Slots::new();

pub static WRAPPERS: &[Wrapper] = wrappers! {
    ["roctxRangePushA"](message: *const c_char) -> c_int, |call| {
        let level = call();
        begin(|thread| {
            // SAFETY: the message is terminated.
            let name = thread.name(unsafe { c_bytes(message) });
            thread.push_range(Roctx.with(0), name);
        });
        level
    };
    ["roctxRangePop"]() -> c_int, |call| {
        record(|thread| thread.end_launch(Roctx.with(0)));
        call()
    };
    ["roctxRangeStartA"](message: *const c_char) -> u64, |call| {
        let id = call();
        // SAFETY: the message is terminated.
        if let Some(name) = ask(|thread| thread.name(unsafe { c_bytes(message) })) {
            STARTED.insert(id, Range::start(name).0);
        }
        id
    };
    ["roctxRangeStop"](id: u64) -> (), |call| {
        if let Some(range) = STARTED.get(id) {
            record(|thread| thread.end_range(Range(range)));
        }
        call()
    };
};
