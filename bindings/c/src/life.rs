//! How the library starts and stops with no call from the program.

use std::ffi::{c_char, c_uint};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laggard_collector::{is_exploring, loader};
use laggard_config::silence;
use laggard_loader::{Module, for_each_new_module};
use laggard_ompt::StartToolResult;
use laggard_probe::{KeepErrno, PrivateHeap, Undisturbed, contain, is_enabled, registry};

use crate::{plain_threads, python_lines, watched};

#[global_allocator]
static HEAP: PrivateHeap = PrivateHeap;

/// Returns whether recording is on. Loading a plugin makes the first call lead to another.
fn start() -> bool {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if !HAS_STARTED.swap(true, Relaxed) {
        // This library has its own copy of `std`. A failure is reported once, by the collector.
        std::panic::set_hook(Box::new(laggard_probe::note_panic));
    }
    contain(laggard_collector::start).unwrap_or(false)
}

/// Settled at the start, since the program may change its environment.
fn records_openmp() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| !is_exploring() && !silence::tools_are_disabled())
}

/// Catches up with the modules that have been loaded. Call it from a constructor.
fn follow_loader() {
    if !start() {
        return;
    }
    contain(|| {
        registry::note_load();
        let attach = |module: &Module| {
            watched::attach(module);
            plain_threads::attach(module);
            python_lines::attach(module);
            laggard_annotations::attach(module);
            if records_openmp() {
                laggard_gomp::attach(module);
            }
        };
        // SAFETY: a constructor runs under the loader's lock, or before `main`.
        unsafe { for_each_new_module(attach) };
    });
}

/// The C runtime gives every module a first constructor that calls this, if anything defines it, to
/// start `gprof`. It is the one notice of a module that is ready, and has not run yet.
#[unsafe(no_mangle)]
pub extern "C" fn __gmon_start__() {
    // SAFETY: the pointer is only read. It is null until libc has started.
    let is_too_early = unsafe { environ.is_null() };
    if !is_too_early && !Undisturbed::is_held() {
        follow_loader();
        // SAFETY: only constructors call this.
        unsafe { crate::companions::tell() };
    }
}

unsafe extern "C" {
    static environ: *const *const c_char;
}

extern "C" fn on_load() {
    if crate::languages::has_yielded() {
        return;
    }
    let _errno = KeepErrno::default();
    follow_loader();
    if is_enabled() {
        contain(loader::make_global);
        if plain_threads::is_the_program() && records_openmp() {
            contain(laggard_collector::watch_serial_start);
        }
    }
}

/// Call before a module goes, or the process does.
pub(crate) fn warn_of_unseen_openmp() {
    if is_enabled() && records_openmp() && laggard_collector::is_measured_process() {
        laggard_gomp::warn_of_unseen();
    }
}

extern "C" fn on_exit() {
    contain(warn_of_unseen_openmp);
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
///
/// # Safety
/// The arguments are as OpenMP says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ompt_start_tool(
    version: c_uint,
    runtime: *const c_char,
) -> *mut StartToolResult {
    if !start() || is_exploring() {
        return std::ptr::null_mut();
    }
    // SAFETY: the caller's promise.
    contain(|| unsafe { laggard_ompt::tool(version, runtime) }).unwrap_or_default()
}
