//! `liblaggard_state`: writes and restores an application's checkpoints. `laggard/state.h` describes the
//! functions, and `docs/guides/state.md` the method.
//!
//! Each rank's arrays are one [`part`], kept in the [`places`] of up to three levels. Ranks on different
//! hosts form [`sets`] that keep each other's [`parity`], and [`copies`] go to shared storage. [`state`]
//! saves, when its [`schedule`] says so, and [`recovery`] finds what a restart can use.
//!
//! Every rank makes the same MPI calls whatever happens to its files, and then all agree on the outcome.

mod copies;
mod ending;
mod job;
mod marks;
mod parity;
mod part;
mod places;
mod ranks;
mod recovery;
mod schedule;
mod sets;
mod settings;
mod state;
mod transfer;

use std::ffi::{CStr, CString, c_char, c_int};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use part::Array;
use state::State;

/// -1 is `laggard_state_restore`'s word for a first start.
const FAILED: c_int = -2;

static STATE: Mutex<Option<State>> = Mutex::new(None);
static LAST_ERROR: Mutex<Option<CString>> = Mutex::new(None);

/// Tells of an error or a doubt. Standard error may be closed.
fn say(text: &str) {
    let _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("laggard_state: {text}\n").as_bytes(),
    );
}

/// An error that all ranks have is printed by one.
fn status<T: From<c_int>>(outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|error| {
        let text = format!("{error:#}");
        if error.downcast_ref::<ranks::Shared>().is_none_or(|it| it.is_for_printing) {
            say(&text);
        }
        *LAST_ERROR.lock() = CString::new(text).ok();
        FAILED.into()
    })
}

fn with_state<T: From<c_int>>(work: impl FnOnce(&mut State) -> Result<T>) -> T {
    status(STATE.lock().as_mut().context("call laggard_state_open first").and_then(work))
}

/// # Safety
/// `text` is null or terminated, and outlives the result.
unsafe fn c_text<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { b"" } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// # Safety
/// `text` points to `length` bytes that outlive the result.
unsafe fn fortran_text<'a>(text: *const u8, length: c_int) -> &'a [u8] {
    if length <= 0 {
        return b"";
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(text, length as usize) }.trim_ascii_end()
}

fn open(name: &[u8]) -> c_int {
    let mut state = STATE.lock();
    status((|| {
        ensure!(state.is_none(), "it is open already; call laggard_state_close first");
        *state = Some(State::open(&String::from_utf8_lossy(name))?);
        Ok(0)
    })())
}

/// # Safety
/// As for [`Array::new`].
unsafe fn protect(name: &[u8], data: *mut u8, bytes: usize) -> c_int {
    with_state(|state| {
        let name = String::from_utf8_lossy(name).into_owned();
        ensure!(!name.is_empty(), "an array needs a name");
        ensure!(!data.is_null() || bytes == 0, "the array {name:?} is null");
        // SAFETY: the caller's promise.
        state.arrays.insert(name, unsafe { Array::new(data, bytes) });
        Ok(0)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_state_open(name: *const c_char) -> c_int {
    // SAFETY: the header asks for a terminated string.
    open(unsafe { c_text(name) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_state_open_(name: *const u8, length: c_int) -> c_int {
    // SAFETY: Fortran passes a string's length after the other arguments.
    open(unsafe { fortran_text(name, length) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_state_protect(
    name: *const c_char,
    data: *mut u8,
    bytes: usize,
) -> c_int {
    // SAFETY: the header asks for a terminated string, and an array that lasts.
    unsafe { protect(c_text(name), data, bytes) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_state_protect_(
    name: *const u8,
    data: *mut u8,
    bytes: &usize,
    length: c_int,
) -> c_int {
    // SAFETY: the same, with Fortran's string.
    unsafe { protect(fortran_text(name, length), data, *bytes) }
}

#[unsafe(no_mangle)]
extern "C" fn laggard_state_restore() -> i64 {
    with_state(|state| Ok(state.restore()?.unwrap_or(-1)))
}

#[unsafe(no_mangle)]
extern "C" fn laggard_state_is_due() -> c_int {
    with_state(|state| state.is_due().map(c_int::from))
}

#[unsafe(no_mangle)]
extern "C" fn laggard_state_save(step: i64) -> c_int {
    with_state(|state| state.save(step).map(|()| 0))
}

#[unsafe(no_mangle)]
extern "C" fn laggard_state_close() -> c_int {
    let state = STATE.lock().take();
    status(state.context("call laggard_state_open first").and_then(State::close).map(|()| 0))
}

#[unsafe(no_mangle)]
extern "C" fn laggard_state_error() -> *const c_char {
    LAST_ERROR.lock().as_deref().unwrap_or(c"").as_ptr()
}
