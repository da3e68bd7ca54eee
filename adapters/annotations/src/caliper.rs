//! What Caliper's macros and its Fortran module call. A loop is a region, and its iteration an attribute
//! with the name that Caliper gives it.

use std::ffi::{c_char, c_int, c_void};
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use laggard_loader::Module;
use laggard_probe::{Name, Value, c_bytes};

use crate::Reporter::{self, CaliperLoop, CaliperScope};
use crate::slots::Slots;
use crate::wrappers::{self, Wrapper, wrappers};
use crate::{ask, begin, record};

const PREFIXES: [&str; 6] = [
    "cali_begin_",
    "cali_end",
    "cali_make_loop",
    "_ZN4cali8Function",
    "_ZN4cali15Scope",
    "_ZN4cali4Loop",
];
const ITERATION: &str = "_ZNK4cali4Loop9iterationEi";

/// Caliper's variable `cali_loop_attr_id`, which is set when it starts.
static LOOP_ATTRIBUTE: AtomicPtr<AtomicU64> = AtomicPtr::new(std::ptr::null_mut());
/// By a C loop's attribute, or a C++ loop's address: the name of its iterations. Any thread may mark one.
static ITERATIONS: Slots = Slots::new();

pub fn attach(module: &Module) {
    wrappers::attach(module, &PREFIXES, WRAPPERS);
    wrappers::attach(module, &[ITERATION], iteration::WRAPPERS);
    // The library reaches the variable through a word, since the program may have a copy that replaces it.
    if let Some(variable) = module.image.references(&["cali_loop_attr_id"]).next() {
        LOOP_ATTRIBUTE.store(variable.held() as *mut AtomicU64, Relaxed);
    }
}

/// Whether an address lies in a Caliper whose calls are recorded.
pub fn holds(address: usize) -> bool {
    let base = |address: usize| {
        // SAFETY: `info` is plain pointers, which `dladdr` fills in for any address in a module.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address as *const c_void, &mut info) != 0).then_some(info.dli_fbase)
        }
    };
    let wrapped = WRAPPERS.iter().map(|it| it.next.load(Relaxed)).find(|it| *it != 0);
    wrapped.and_then(base).is_some_and(|caliper| Some(caliper) == base(address))
}

fn is_loop(attribute: u64) -> bool {
    // SAFETY: it is null, or a variable of the library that has just been called.
    unsafe { LOOP_ATTRIBUTE.load(Relaxed).as_ref() }.is_some_and(|it| it.load(Relaxed) == attribute)
}

/// # Safety
/// `name` is terminated.
#[inline(always)]
unsafe fn push(reporter: Reporter, token: usize, name: *const c_char) {
    begin(|thread| {
        // SAFETY: the caller's promise.
        let name = thread.name(unsafe { c_bytes(name) });
        thread.push_range(reporter.with(token), name);
    });
}

/// # Safety
/// `name` is terminated.
unsafe fn name_iterations(of_loop: u64, name: *const c_char) {
    let mut key = std::io::Cursor::new([0; 256]);
    // SAFETY: the caller's promise.
    for part in [&b"iteration#"[..], unsafe { c_bytes(name) }] {
        let _ = key.write(part);
    }
    if let Some(key) = ask(|thread| thread.name(&key.get_ref()[..key.position() as usize])) {
        ITERATIONS.insert(of_loop, key.to_word());
    }
}

fn iterate(of_loop: u64, number: c_int) {
    if let Some(key) = ITERATIONS.get(of_loop).and_then(Name::from_word) {
        record(|thread| thread.set_named(key, Value::Int(number.into())));
    }
}

// Caliper's own time is outside each region.
static WRAPPERS: &[Wrapper] = wrappers! {
    ["cali_begin_region" "cali_begin_phase" "cali_begin_comm_region"](name: *const c_char) -> (), |call| {
        call();
        // SAFETY: Caliper has just read the name.
        begin(|thread| thread.begin(unsafe { c_bytes(name) }));
    };
    ["cali_end_region" "cali_end_phase" "cali_end_comm_region"](name: *const c_char) -> (), |call| {
        // SAFETY: Caliper is about to read the name.
        record(|thread| thread.end(unsafe { c_bytes(name) }));
        call()
    };
    ["cali_begin_string"](attribute: u64, name: *const c_char) -> (), |call| {
        call();
        if is_loop(attribute) {
            // SAFETY: Caliper has just read the name.
            unsafe { push(CaliperLoop, 0, name) };
        }
    };
    ["cali_make_loop_iteration_attribute"](name: *const c_char) -> u64, |call| {
        let attribute = call();
        // SAFETY: Caliper has just read the name.
        unsafe { name_iterations(attribute, name) };
        attribute
    };
    ["cali_begin_int"](attribute: u64, number: c_int) -> (), |call| {
        call();
        iterate(attribute, number);
    };
    ["cali_end"](attribute: u64) -> (), |call| {
        if is_loop(attribute) {
            record(|thread| thread.end_launch(CaliperLoop.with(0)));
        }
        call()
    };
    ["_ZN4cali8FunctionC1EPKc" "_ZN4cali15ScopeAnnotationC1EPKc"](this: usize, name: *const c_char) -> (), |call| {
        call();
        // SAFETY: Caliper has just read the name.
        unsafe { push(CaliperScope, this, name) };
    };
    ["_ZN4cali4LoopC1EPKc"](this: usize, name: *const c_char) -> (), |call| {
        call();
        // SAFETY: Caliper has just read the name.
        unsafe {
            name_iterations(this as u64, name);
            push(CaliperLoop, this, name);
        }
    };
    ["_ZN4cali8FunctionD1Ev" "_ZN4cali15ScopeAnnotationD1Ev"](this: usize) -> (), |call| {
        record(|thread| thread.end_launch(CaliperScope.with(this)));
        call()
    };
    // Whichever comes second finds the loop ended.
    ["_ZN4cali4Loop3endEv" "_ZN4cali4LoopD1Ev"](this: usize) -> (), |call| {
        record(|thread| thread.end_launch(CaliperLoop.with(this)));
        call()
    };
};

/// `Loop::iteration` returns an object, whose place is a hidden first argument.
#[cfg(target_arch = "x86_64")]
mod iteration {
    use super::*;

    pub static WRAPPERS: &[Wrapper] = wrappers! {
        ["_ZNK4cali4Loop9iterationEi"](result: usize, this: u64, number: c_int) -> usize, |call| {
            iterate(this, number);
            call()
        };
    };
}

/// Here that place is in a register which Rust cannot name, so the call is passed on by a jump.
#[cfg(target_arch = "aarch64")]
mod iteration {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    static NEXT: AtomicUsize = AtomicUsize::new(0);
    pub static WRAPPERS: &[Wrapper] =
        &[Wrapper { name: ITERATION, address: || wrapper as *const () as usize, next: &NEXT }];

    extern "C" fn prepare(this: u64, number: c_int, next: &AtomicUsize) -> usize {
        iterate(this, number);
        next.load(Relaxed)
    }

    #[unsafe(naked)]
    unsafe extern "C" fn wrapper() {
        laggard_arch::prepare_and_jump!(prepare, NEXT)
    }
}
