//! NVTX's interface for tools, as `nvtxTypes.h` declares it. Each module that uses NVTX has a table of
//! functions of its own, and asks the library in `NVTX_INJECTION64_PATH` to fill it.
//!
//! Domains and registered strings are both known by their [`Name`]. A string is null or terminated.

use std::ffi::{c_char, c_int, c_uint, c_void};

use laggard_probe::{Name, Range, ThreadRecorder, c_bytes};

use crate::Reporter::Nvtx;
use crate::{ask, begin, caliper, record};

const CALLBACKS: u32 = 1;
const CORE: c_int = 1;
const CORE2: c_int = 5;
/// What a push or a pop returns without a tool, and so also with this one.
const NO_TRACKING: c_int = -2;

type Function = *const c_void;

#[repr(C)]
struct Callbacks {
    size: usize,
    /// Gives the addresses of a module's functions, by number, and the highest number.
    table: unsafe extern "C" fn(c_int, &mut *const *mut Function, &mut c_uint) -> c_int,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    /// Category, colour and payload.
    unused: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

/// The ways in which a name is given.
trait Message: Copy {
    /// # Safety
    /// It is as NVTX requires.
    unsafe fn name(self, thread: &mut ThreadRecorder) -> Name;
}

impl Message for *const c_char {
    #[inline(always)]
    unsafe fn name(self, thread: &mut ThreadRecorder) -> Name {
        // SAFETY: the caller's promise.
        thread.name(unsafe { c_bytes(self) })
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Wide(*const u32);

impl Message for Wide {
    #[inline(never)]
    unsafe fn name(self, thread: &mut ThreadRecorder) -> Name {
        let (mut text, mut length) = ([0; 1024], 0);
        // SAFETY: the caller's promise. Nothing after the terminator is read.
        let units = (0..).map_while(|at| unsafe { self.0.as_ref().map(|_| *self.0.add(at)) });
        for unit in units.take_while(|it| *it != 0).take(text.len() / 4) {
            let letter = char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER);
            length += letter.encode_utf8(&mut text[length..]).len();
        }
        thread.name(&text[..length])
    }
}

impl Message for *const Attributes {
    #[inline(always)]
    unsafe fn name(self, thread: &mut ThreadRecorder) -> Name {
        // SAFETY: the caller's promise. The type says which the message is.
        let name = unsafe {
            self.as_ref().and_then(|it| match it.message_type {
                1 => Some(it.message.cast::<c_char>().name(thread)),
                2 => Some(Wide(it.message.cast()).name(thread)),
                3 => Name::from_word(it.message as u64),
                _ => None,
            })
        };
        name.unwrap_or_else(|| thread.name(b"(unnamed range)"))
    }
}

/// Each domain has a stack of its own. The default one is null, which as a token would mean any.
fn stack(domain: usize) -> laggard_probe::Launcher {
    Nvtx.with(domain.max(1))
}

unsafe extern "C" fn push_in<M: Message>(domain: usize, message: M) -> c_int {
    begin(|thread| {
        // SAFETY: the program's argument, as NVTX requires it.
        let name = unsafe { message.name(thread) };
        thread.push_range(stack(domain), name);
    });
    NO_TRACKING
}

unsafe extern "C" fn push<M: Message>(message: M) -> c_int {
    // SAFETY: the same argument.
    unsafe { push_in(0, message) }
}

extern "C" fn pop_in(domain: usize) -> c_int {
    record(|thread| thread.end_launch(stack(domain)));
    NO_TRACKING
}

extern "C" fn pop() -> c_int {
    pop_in(0)
}

unsafe extern "C" fn start<M: Message>(message: M) -> u64 {
    // SAFETY: the program's argument, as NVTX requires it.
    ask(|thread| Range::start(unsafe { message.name(thread) }).0).unwrap_or(0)
}

unsafe extern "C" fn start_in(_domain: usize, message: *const Attributes) -> u64 {
    // SAFETY: the same argument.
    unsafe { start(message) }
}

extern "C" fn end(range: u64) {
    record(|thread| thread.end_range(Range(range)));
}

extern "C" fn end_in(_domain: usize, range: u64) {
    end(range);
}

unsafe extern "C" fn handle<M: Message>(message: M) -> u64 {
    // SAFETY: the program's argument, as NVTX requires it.
    ask(|thread| unsafe { message.name(thread) }.to_word()).unwrap_or(0)
}

unsafe extern "C" fn handle_in<M: Message>(_domain: usize, message: M) -> u64 {
    // SAFETY: the same argument.
    unsafe { handle(message) }
}

/// Returns whether it took the table. NVTX makes the functions that are left do nothing.
///
/// # Safety
/// The argument is NVTX's.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> c_int {
    type Text = *const c_char;
    type Full = *const Attributes;
    // Caliper's service for NVTX would report each of its regions again.
    if caliper::holds(export as usize) {
        return 0;
    }
    // SAFETY: the caller's promise.
    let Some(callbacks) = (unsafe { export(CALLBACKS).as_ref() }) else { return 0 };
    let functions: [(c_int, c_uint, Function); 16] = [
        (CORE, 4, start::<Full> as _),
        (CORE, 5, start::<Text> as _),
        (CORE, 6, start::<Wide> as _),
        (CORE, 7, end as _),
        (CORE, 8, push::<Full> as _),
        (CORE, 9, push::<Text> as _),
        (CORE, 10, push::<Wide> as _),
        (CORE, 11, pop as _),
        (CORE2, 2, start_in as _),
        (CORE2, 3, end_in as _),
        (CORE2, 4, push_in::<Full> as _),
        (CORE2, 5, pop_in as _),
        (CORE2, 10, handle_in::<Text> as _),
        (CORE2, 11, handle_in::<Wide> as _),
        (CORE2, 12, handle::<Text> as _),
        (CORE2, 13, handle::<Wide> as _),
    ];
    for (module, number, function) in functions {
        let (mut table, mut last) = (std::ptr::null(), 0);
        // SAFETY: a table has an entry for each number up to `last`, which points to that function's
        // word. Each function above has the signature of its number.
        unsafe {
            if (callbacks.table)(module, &mut table, &mut last) != 0 && number <= last {
                table
                    .add(number as usize)
                    .read()
                    .as_mut()
                    .into_iter()
                    .for_each(|it| *it = function);
            }
        }
    }
    1
}
