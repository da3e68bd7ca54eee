//! The way into a wrapper, and on into libgomp.
//!
//! Each wrapped function of each runtime has an [`Entry`], and a few instructions that pass its
//! number to one trampoline. No function of libgomp's that is wrapped takes or returns anything but
//! machine words, so a call is passed on whole without knowing its types.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod machine;

use std::ffi::c_int;
use std::sync::OnceLock;

use laggard_probe::ThreadRecorder;

use crate::functions::Role;
use laggard_arch::IN_REGISTERS;
pub(crate) use machine::call_body;
use machine::wrappers;

/// A program uses some tens of functions, of each runtime that it loads.
const MAX_ENTRIES: usize = 1024;
const WRAPPER_BYTES: usize = 16;
const CALLER_OF_BODIES_BYTES: u64 = 32;

static ENTRIES: [OnceLock<Entry>; MAX_ENTRIES] = [const { OnceLock::new() }; MAX_ENTRIES];

/// One copy of libgomp.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Runtime {
    thread_number: usize,
    team_size: usize,
}

impl Runtime {
    /// # Safety
    /// These are its `omp_get_thread_num` and `omp_get_num_threads`.
    pub unsafe fn new(thread_number: usize, team_size: usize) -> Self {
        Self { thread_number, team_size }
    }

    /// An address that nothing else has.
    pub fn id(self) -> u64 {
        self.thread_number as u64
    }

    pub fn thread_number(self) -> u32 {
        Self::ask(self.thread_number)
    }

    pub fn team_size(self) -> u32 {
        Self::ask(self.team_size)
    }

    fn ask(function: usize) -> u32 {
        // SAFETY: both functions have this type, and a runtime that is being called is loaded.
        unsafe { std::mem::transmute::<usize, extern "C" fn() -> c_int>(function)() as u32 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    pub role: Role,
    /// The function that the call was for.
    pub next: usize,
    pub runtime: Runtime,
}

impl Entry {
    /// The address to call in place of `next`, unless there are too many.
    pub fn wrapper(self) -> Option<usize> {
        let number = ENTRIES.iter().position(|known| *known.get_or_init(|| self) == self)?;
        Some(first_wrapper() + number * WRAPPER_BYTES)
    }
}

fn first_wrapper() -> usize {
    (wrappers as *const () as usize).next_multiple_of(WRAPPER_BYTES)
}

pub(crate) fn is_wrapper(address: usize) -> bool {
    address.wrapping_sub(first_wrapper()) < MAX_ENTRIES * WRAPPER_BYTES
}

/// A call's arguments, where the trampoline and the caller have left them on the stack.
#[repr(C)]
struct Frame {
    in_registers: [usize; IN_REGISTERS],
    return_address: usize,
    /// Only as many are there as the function has.
    on_stack: [usize; 0],
}

/// A call on its way to libgomp. An argument of less than a word has anything in its upper bits.
pub(crate) struct Call {
    frame: *mut Frame,
    entry: &'static Entry,
}

impl Call {
    pub fn runtime(&self) -> Runtime {
        self.entry.runtime
    }

    /// # Safety
    /// The function has an argument at this place, or else has some on the stack and this is among
    /// the first eleven, which are then in its caller's frame.
    #[inline(always)]
    unsafe fn place(&self, at: usize) -> *mut usize {
        // SAFETY: the caller's promise.
        unsafe {
            match at.checked_sub(IN_REGISTERS) {
                None => &raw mut (*self.frame).in_registers[at],
                Some(at) => (&raw mut (*self.frame).on_stack).cast::<usize>().add(at),
            }
        }
    }

    #[inline(always)]
    pub fn argument(&self, at: usize) -> usize {
        assert!(at < IN_REGISTERS || self.entry.role.has_many_arguments());
        // SAFETY: as just checked; and no role reads past the eleventh.
        unsafe { self.place(at).read() }
    }

    /// # Safety
    /// The function can be called with this argument in place of the program's.
    #[inline(always)]
    pub unsafe fn replace(&mut self, at: usize, value: usize) {
        // SAFETY: the frame is this call's alone.
        unsafe { (*self.frame).in_registers[at] = value };
    }

    /// The program's return address, or 0 if it jumped here as the last thing in an outlined body.
    #[inline(always)]
    pub fn site(&self) -> u64 {
        // SAFETY: the frame lasts as long as the call.
        let address = unsafe { (*self.frame).return_address } as u64;
        if is_in_caller_of_bodies(address) { 0 } else { address }
    }

    /// Makes the call.
    #[inline(always)]
    pub fn forward(&self) -> usize {
        type W = usize;
        type Few = unsafe extern "C-unwind" fn(W, W, W, W, W, W) -> W;
        type Many = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W) -> W;
        // SAFETY: this is the call that the program made. The callee ignores surplus arguments.
        unsafe {
            let (at, next) = (|at| self.place(at).read(), self.entry.next);
            if !self.entry.role.has_many_arguments() {
                return std::mem::transmute::<W, Few>(next)(
                    at(0),
                    at(1),
                    at(2),
                    at(3),
                    at(4),
                    at(5),
                );
            }
            let [a, b, c, d, e, f, g, h, i, j, k] = std::array::from_fn(at);
            std::mem::transmute::<W, Many>(next)(a, b, c, d, e, f, g, h, i, j, k)
        }
    }
}

/// What the trampoline does next.
#[repr(C)]
struct Outcome {
    result: usize,
    /// Unless this is 0, the call has not been made, and it jumps here with the caller's stack.
    next: usize,
}

/// `pthread_exit` and exceptions unwind through a wrapper, so none holds anything to drop.
extern "C-unwind" fn dispatch(frame: *mut Frame, number: usize) -> Outcome {
    let entry = ENTRIES[number].get().expect("an entry is set before its wrapper is handed out");
    // A recursion that is too deep to record must not also run out of stack because of wrappers.
    if entry.role.may_run_tasks() && is_too_deep() {
        return Outcome { result: 0, next: entry.next };
    }
    Outcome { result: entry.role.handle(&mut Call { frame, entry }), next: 0 }
}

#[inline(never)]
fn is_too_deep() -> bool {
    crate::record(ThreadRecorder::lose_if_too_deep) != Some(false)
}

/// Whether a return address is where an outlined body goes back to. Threads that run the same body
/// have different callers from there on.
#[inline(always)]
pub fn is_in_caller_of_bodies(address: u64) -> bool {
    address.wrapping_sub(call_body as *const () as u64) < CALLER_OF_BODIES_BYTES
}
