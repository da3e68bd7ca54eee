//! Other tools' annotations as regions: NVTX's, ROCTx's and Caliper's.
//!
//! NVTX loads `liblaggard.so` as its tool. The other two are libraries that the program calls, so
//! [`attach`] sends those calls through wrappers, which pass each on unchanged. Nothing here exports
//! their names, so a program that looks for a library finds it only if it is there.

mod caliper;
mod nvtx;
mod roctx;
mod slots;
mod wrappers;

use laggard_loader::Module;
use laggard_probe::{Launcher, ThreadRecorder, is_enabled, with_thread, with_thread_to_open};

/// Each has a stack of regions of its own. Their numbers follow those of the kernels' reporters.
#[derive(Clone, Copy)]
enum Reporter {
    Nvtx = 16,
    Roctx,
    CaliperScope,
    CaliperLoop,
}

impl Reporter {
    fn with(self, token: usize) -> Launcher {
        Launcher { reporter: self as usize, token }
    }
}

/// Has a module's calls of ROCTx and Caliper recorded from now on.
pub fn attach(module: &Module) {
    wrappers::attach(module, &["roctx"], roctx::WRAPPERS);
    caliper::attach(module);
}

#[inline(always)]
fn begin(event: impl FnOnce(&mut ThreadRecorder)) {
    if is_enabled() {
        with_thread_to_open(event);
    }
}

#[inline(always)]
fn record(event: impl FnOnce(&mut ThreadRecorder)) {
    if is_enabled() {
        with_thread(event);
    }
}

/// What `ask` says, unless nothing is being recorded.
#[inline(always)]
fn ask<T>(ask: impl FnOnce(&mut ThreadRecorder) -> T) -> Option<T> {
    let mut answer = None;
    begin(|thread| answer = Some(ask(thread)));
    answer
}
