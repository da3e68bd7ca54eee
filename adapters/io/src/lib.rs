//! `liblaggard_io`: records POSIX and stdio calls. `laggard run --io` preloads it.
//!
//! Every argument that matters is an integer or a pointer, so the wrappers take machine words, and
//! pass them on unchanged. Each is unsafe just as its namesake in C is. None holds anything while
//! libc runs, so a call may be cancelled, or left by `longjmp`.
#![cfg(target_arch = "x86_64")]

mod formatted;
mod next;
mod posix;
mod probe;
mod process;
mod stdio;

extern "C" fn on_load() {
    next::find_all();
    probe::laggard_io1_start();
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;
