//! `liblaggard_io`: records POSIX and stdio calls. `laggard run --io` preloads it.
//!
//! Every argument that matters is an integer or a pointer, so the wrappers take machine words, and
//! pass them on unchanged. Each is unsafe just as its namesake in C is. None holds anything while
//! libc runs, so a call may be cancelled, or left by `longjmp`.

mod formatted;
mod inlined;
mod next;
mod posix;
mod probe;
mod process;
mod stdio;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// `liblaggard` calls it before each module's constructors, most of which run before ours. The first
/// call starts the recording.
#[unsafe(no_mangle)]
extern "C" fn laggard_io1_follow_loader() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if !HAS_RUN.swap(true, Relaxed) {
        next::find_all();
        probe::laggard_io1_start();
    }
    inlined::follow_loader();
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = laggard_io1_follow_loader;
