//! The types of `laggard/tool.h`. Their comments are copied into it.
//!
//! A released layout never changes. A new ABI adds fields at the end, which are read only from a
//! tool that declares it.

use std::ffi::{CStr, c_char, c_int, c_void};

pub use laggard_dump::{FFI_ArrowArray as ArrowArray, FFI_ArrowSchema as ArrowSchema};

/// The version of the structures in this header. A library takes its own and every earlier one.
pub const LAGGARD_TOOL_ABI: u32 = 1;

/// Status: this process is not recording.
pub const LAGGARD_OFF: c_int = -1;
/// Status: a pointer is null, or the subscription is not a current one.
pub const LAGGARD_INVALID: c_int = -2;
/// Status: the tool was built for a later library.
pub const LAGGARD_UNKNOWN_ABI: c_int = -3;
/// Status: that call offers no table of that name.
pub const LAGGARD_UNKNOWN_TABLE: c_int = -4;
/// Status: the table needs `LAGGARD_MEMORY`.
pub const LAGGARD_NOT_SAMPLED: c_int = -5;
/// Status: there are 8 subscriptions already, or no thread to be had.
pub const LAGGARD_TOO_MANY: c_int = -6;
/// Status: the collector did not answer within a second.
pub const LAGGARD_BUSY: c_int = -7;

/// What a tool wants. Its functions run one at a time, on a thread of their own, and must not
/// throw. Only `abi`, `tables` and `batch` are required, and the whole is copied.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Subscriber {
    /// `LAGGARD_TOOL_ABI`.
    pub abi: u32,
    /// Any of `spans`, `slices`, `attributes`, `gaps`, `communications` and `address_samples`, with
    /// commas between them.
    pub tables: *const c_char,
    /// Passed to each function.
    pub data: *mut c_void,
    /// Called first.
    pub begin: Option<unsafe extern "C" fn(data: *mut c_void)>,
    /// Takes some rows, as a struct with a child for each column. What it neither moves nor releases
    /// is released for it. `lost` counts the rows, of all tables, that it has missed so far.
    pub batch: Option<
        unsafe extern "C" fn(
            data: *mut c_void,
            table: *const c_char,
            schema: *mut ArrowSchema,
            rows: *mut ArrowArray,
            lost: u64,
        ),
    >,
    /// Called last.
    pub end: Option<unsafe extern "C" fn(data: *mut c_void, lost: u64)>,
}

/// The library's functions, for a plugin, which then need not be linked to it.
#[repr(C)]
pub struct Host {
    /// The library's `LAGGARD_TOOL_ABI`.
    pub abi: u32,
    /// `laggard_summary`.
    pub summary: unsafe extern "C" fn(
        table: *const c_char,
        schema: *mut ArrowSchema,
        rows: *mut ArrowArray,
    ) -> c_int,
    /// `laggard_status_text`.
    pub status_text: extern "C" fn(status: c_int) -> *const c_char,
}

/// A status in words.
pub fn explain(status: c_int) -> &'static CStr {
    match status {
        0.. => c"success",
        LAGGARD_OFF => c"this process is not recording",
        LAGGARD_INVALID => c"a required pointer is null, or there is no such subscription",
        LAGGARD_UNKNOWN_ABI => c"its abi is not one that this Laggard knows",
        LAGGARD_UNKNOWN_TABLE => c"it names a table that is not on offer",
        LAGGARD_NOT_SAMPLED => c"that table needs LAGGARD_MEMORY=1",
        LAGGARD_TOO_MANY => c"there are 8 subscriptions already, or no thread to be had",
        LAGGARD_BUSY => c"the collector did not answer within a second",
        _ => c"unknown status",
    }
}
