//! Passes the notice of each load on to `liblaggard_mpi.so` and `liblaggard_io.so`.
//!
//! A preloaded library's constructor runs after those of the program's own libraries, which is too
//! late for both. So they are reached through weak references, which are null where they are absent.

use std::sync::OnceLock;

/// Only to be called from a constructor.
type Notice = unsafe extern "C" fn();

// Stable Rust has no weak references.
std::arch::global_asm!(
    ".weak laggard_mpi1_follow_loader, laggard_io1_follow_loader",
    ".pushsection .data.rel.ro.companions, \"aw\"",
    ".balign 8",
    ".globl LOADED_AT_START",
    ".hidden LOADED_AT_START",
    "LOADED_AT_START:",
    ".quad laggard_mpi1_follow_loader, laggard_io1_follow_loader",
    ".popsection",
);

// SAFETY: it is defined just above, and only the loader writes it.
unsafe extern "C" {
    safe static LOADED_AT_START: [Option<Notice>; 2];
}

/// For the MPI wrappers where they are opened later, as by the Python package.
static LOADED_LATER: OnceLock<Notice> = OnceLock::new();

/// Has `notice` called before the constructors of each module that is loaded from now on.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_call1_follow_loader(notice: Notice) {
    let _ = LOADED_LATER.set(notice);
}

/// # Safety
/// The caller is a constructor.
pub(crate) unsafe fn tell() {
    let [mpi, io] = LOADED_AT_START;
    for notice in [mpi.or(LOADED_LATER.get().copied()), io].into_iter().flatten() {
        // SAFETY: the caller's promise.
        unsafe { notice() };
    }
}
