//! The functions of `laggard/tool.h`. Their comments are copied into it.
#![allow(clippy::missing_safety_doc, reason = "the header is the contract")]

use std::ffi::{c_char, c_int};

use laggard_collector::tools::abi::{self, ArrowArray, ArrowSchema, Subscriber};
use laggard_collector::tools::{subscribe, summary, unsubscribe};

/// Hands the subscriber every row of its tables from now on, as far as it keeps up. Returns the
/// subscription, which is above 0, or a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_subscribe(subscriber: *const Subscriber) -> c_int {
    // SAFETY: the header's contract.
    unsafe { subscribe(subscriber) }
}

/// Delivers what is left, and returns 0 once `end` has returned, or else a status. From the
/// subscriber's own function it returns at once, and only `end` follows.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_unsubscribe(subscription: c_int) -> c_int {
    unsubscribe(subscription)
}

/// Gives this process's totals so far: `names`, `profile`, `barriers`, `origins`, `data_objects`,
/// `locality`, `slice_locality` or `first_touches`. Returns 0, and the caller then releases both
/// structures; or a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_summary(
    table: *const c_char,
    schema: *mut ArrowSchema,
    rows: *mut ArrowArray,
) -> c_int {
    // SAFETY: the header's contract.
    unsafe { summary(table, schema, rows) }
}

/// A status in words. The text is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_status_text(status: c_int) -> *const c_char {
    abi::explain(status).as_ptr()
}
