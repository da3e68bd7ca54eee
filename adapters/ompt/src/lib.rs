//! The adapter for the OpenMP tools interface, OMPT.
//!
//! It translates the runtime's callbacks into the probe's forks, barriers, loops, tasks and locks.
//! Dispatch is most of a tool's cost, so only the callbacks in use are registered.

mod abi;
mod callbacks;
mod others;
mod site;
mod tasks;

use std::ffi::{c_char, c_int, c_uint, c_void};

pub use abi::StartToolResult;
use abi::{Data, GetTaskInfo, Lookup, SetCallback};
use laggard_probe::{contain, registry};
pub use site::is_in_runtime;

/// What `ompt_start_tool` returns: Laggard's acceptance, unless the user has another tool.
///
/// # Safety
/// The arguments are those of `ompt_start_tool`.
pub unsafe fn tool(version: c_uint, runtime: *const c_char) -> *mut StartToolResult {
    // SAFETY: the caller's promise.
    if let Some(other) = unsafe { others::give_way(version, runtime) } {
        return other;
    }
    // The runtime keeps the pointer and may write to `tool_data`.
    Box::into_raw(Box::new(StartToolResult { initialize, finalize, tool_data: Data { value: 0 } }))
}

unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _tool: *mut Data) -> c_int {
    let _errno = laggard_probe::KeepErrno::default();
    // SAFETY: the runtime gave us `lookup`.
    contain(|| unsafe { register_callbacks(lookup) }).unwrap_or(0)
}

/// # Safety
/// `lookup` is the runtime's.
unsafe fn register_callbacks(lookup: Lookup) -> c_int {
    // SAFETY: the specification gives this entry point this type, and a null pointer is `None`.
    let set_callback = unsafe {
        std::mem::transmute::<*const c_void, Option<SetCallback>>(lookup(
            c"ompt_set_callback".as_ptr(),
        ))
    };
    let Some(set_callback) = set_callback else { return 0 };
    let _ = callbacks::SET_CALLBACK.set(set_callback);
    // SAFETY: as above.
    let get_task_info = unsafe {
        std::mem::transmute::<*const c_void, Option<GetTaskInfo>>(lookup(
            c"ompt_get_task_info".as_ptr(),
        ))
    };
    get_task_info.map(|found| tasks::GET_TASK_INFO.set(found));
    site::note_runtime(lookup as usize as u64);
    for (name, event, callback) in callbacks::all() {
        // SAFETY: each callback has the signature that the specification gives its event.
        if unsafe { set_callback(event, callback) } < abi::SET_SOMETIMES {
            registry::warn("ompt", || {
                format!(
                    "this OpenMP runtime does not report {name} events, so results are partial; use LLVM's libomp 14 or later"
                )
            });
        }
    }
    1
}

/// The run is closed by the library's destructor: `exit` inside a parallel region skips this.
unsafe extern "C" fn finalize(_tool: *mut Data) {
    let _errno = laggard_probe::KeepErrno::default();
    contain(warn_of_hard_pause);
}

fn warn_of_hard_pause() {
    // At exit the runtime is shut down by libc or the loader, and otherwise by the program.
    let is_program = |path: &str| {
        let name = path.rsplit('/').next().unwrap_or_default();
        !["libc.so", "libc-", "ld-", "ld64."].iter().any(|system| name.starts_with(system))
    };
    if laggard_probe::code_range(site::caller()).is_some_and(|(path, _)| is_program(&path)) {
        registry::warn("pause", || {
            "OpenMP is not recorded after the program's hard pause, which ends the runtime's tools interface; use omp_pause_soft".into()
        });
    }
}
