//! How the library starts and stops with no call from the program.

use std::ffi::{c_char, c_uint};

use laggard_collector::stand_in;
use laggard_ompt::StartToolResult;
use laggard_probe::{PrivateHeap, contain};

#[global_allocator]
static HEAP: PrivateHeap = PrivateHeap;

fn start() -> bool {
    contain(laggard_collector::start).unwrap_or(false)
}

extern "C" fn on_load() {
    if crate::languages::has_yielded() {
        return;
    }
    // This library has its own copy of `std`. A failure is reported once, by the collector.
    std::panic::set_hook(Box::new(laggard_probe::note_panic));
    contain(stand_in::leave_if_unfit);
    start();
}

extern "C" fn on_exit() {
    // Other libraries may still write files in their destructors. See `laggard_io1_start`.
    if !laggard_files::is_on() {
        contain(laggard_collector::finish);
    }
}

// The priority matters in a static link: before the program's constructors, after its destructors.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static ON_LOAD: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array.00101")]
static ON_EXIT: extern "C" fn() = on_exit;

/// Called by an OpenMP runtime as it starts, which may be before our constructor has run.
#[unsafe(no_mangle)]
pub extern "C" fn ompt_start_tool(
    _version: c_uint,
    _runtime: *const c_char,
) -> *mut StartToolResult {
    if !start() || laggard_collector::is_exploring() {
        return std::ptr::null_mut();
    }
    contain(stand_in::lend_defaults);
    contain(|| laggard_ompt::tool(stand_in::take_defaults_back)).unwrap_or_default()
}
