//! What `liblaggard_io.so` and the MPI-IO wrappers call. As with `calls.rs`, these are not in the
//! header, and the number in the names changes with their contract.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU32;

use laggard_probe::{contain, is_enabled, with_thread, with_thread_to_open};
use laggard_record::{Interface, IoAction, IoCall};

unsafe extern "C" {
    fn __cxa_atexit(
        run: extern "C" fn(*mut c_void),
        with: *mut c_void,
        module: *mut c_void,
    ) -> c_int;
    fn __cxa_at_quick_exit(run: extern "C" fn(*mut c_void), module: *mut c_void) -> c_int;
}

/// Turns the recording of I/O on. Call it from a constructor.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_start() {
    extern "C" fn at_exit(_: *mut c_void) {
        laggard_files::may_finish();
        contain(laggard_collector::finish);
    }
    contain(laggard_files::start);
    if laggard_files::is_on() {
        // Registered this early and for no module, it runs after every library's destructor, in
        // which Fortran's runtime writes out its units.
        // SAFETY: the handler is sound to call at any time, and the library is never unloaded.
        unsafe {
            __cxa_atexit(at_exit, null_mut(), null_mut());
            __cxa_at_quick_exit(at_exit, null_mut());
        }
    }
}

/// Closes this process's files before `_exit` or `exec`, and returns whether it did.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_leave() -> bool {
    is_enabled() && laggard_files::may_finish() && contain(laggard_collector::finish).is_some()
}

/// Undoes that, since `exec` has failed.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_stay() {
    contain(laggard_collector::resume_after_exec);
}

/// Begins a call on a descriptor.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_begin(
    descriptor: c_int,
    interface: Interface,
    action: IoAction,
) -> IoCall {
    laggard_files::begin(Some(descriptor), interface, action)
}

/// Begins a call on a path.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_begin_by_path(interface: Interface, action: IoAction) -> IoCall {
    laggard_files::begin(None, interface, action)
}

/// Ends a call on a descriptor. A negative `offset` is none, and a negative `result` a failure.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_end(call: IoCall, offset: i64, result: i64) {
    laggard_files::end(call, offset.try_into().ok(), result.try_into().ok());
}

/// Before a transfer whose position is due for a check: the kernel's position, if the call must be
/// ended by [`laggard_io1_end_checked`]; or -1.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_check(call: IoCall, descriptor: c_int) -> i64 {
    laggard_files::check(call, descriptor).map_or(-1, |position| position as i64)
}

/// Ends such a call. A negative `result` is a failure.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_end_checked(
    call: IoCall,
    descriptor: c_int,
    before: u64,
    result: i64,
) {
    laggard_files::end_checked(call, descriptor, before, result.try_into().ok());
}

/// # Safety
/// `path` is null or terminated, and outlives the result.
unsafe fn relative<'a>(directory: c_int, path: *const c_char) -> Option<(c_int, &'a [u8])> {
    // SAFETY: the caller's promise.
    (!path.is_null()).then(|| (directory, unsafe { CStr::from_ptr(path) }.to_bytes()))
}

/// Ends a call that returned a new descriptor, or -1.
///
/// # Safety
/// `path` is null or terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_io1_end_open(
    call: IoCall,
    descriptor: c_int,
    flags: c_int,
    directory: c_int,
    path: *const c_char,
) {
    // SAFETY: the caller's promise.
    laggard_files::end_open(call, descriptor, flags, unsafe { relative(directory, path) });
}

/// Ends a call on a path, which is null if it failed.
///
/// # Safety
/// `path` is null or terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_io1_end_by_path(
    call: IoCall,
    directory: c_int,
    path: *const c_char,
) {
    // SAFETY: the caller's promise.
    laggard_files::end_by_path(call, unsafe { relative(directory, path) });
}

/// Where a call that has begun finds its stream, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_position(call: IoCall) -> i64 {
    laggard_files::position(call).map_or(-1, |position| position as i64)
}

/// Call after a byte has been put back into this descriptor's stream.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_unread(descriptor: c_int) {
    laggard_files::unread(descriptor);
}

/// Call before starting a child that may run in this process's memory.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_share() {
    laggard_files::note_sharing();
}

/// Call before and after a call that may change the working directory, or its path.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_move() {
    laggard_files::forget_directory();
}

/// Call after `new` has been made a copy of `old`.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_duplicate(old: c_int, new: c_int) {
    laggard_files::duplicate(old, new);
}

/// Call before these descriptors are closed.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_forget(first: u32, last: u32) {
    laggard_files::forget(first, last);
}

/// The number of a file that MPI-IO has opened. `hints` may be null.
///
/// # Safety
/// Both are terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_io1_mpi_file(path: *const c_char, hints: *const c_char) -> u16 {
    // SAFETY: the caller's promise.
    let (path, hints) =
        unsafe { (CStr::from_ptr(path), (!hints.is_null()).then(|| CStr::from_ptr(hints))) };
    let open =
        || laggard_files::open_mpi(path.to_bytes(), hints.map(CStr::to_string_lossy).as_deref());
    contain(open).unwrap_or(0)
}

/// Notes reads of a descriptor that were read ahead of, and the time that this saved.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_read_ahead(descriptor: c_int, reads: u64, saved_ns: i64) {
    laggard_files::note_read_ahead(descriptor, reads, saved_ns);
}

/// Notes the hints that were added for a file, as lines, and the bandwidth of such files without them.
///
/// # Safety
/// Both strings are terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_io1_hinted(
    path: *const c_char,
    hints: *const c_char,
    untuned: f64,
) {
    // SAFETY: the caller's promise.
    let (path, hints) = unsafe { (CStr::from_ptr(path), CStr::from_ptr(hints)) };
    contain(|| laggard_files::note_hints(path.to_bytes(), &hints.to_string_lossy(), untuned));
}

/// Begins an MPI-IO call that involves no other rank. The arguments are as for `laggard_call3_begin`.
///
/// # Safety
/// `name` points to `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_io1_mpi_begin(
    cache: &AtomicU32,
    name: *const u8,
    len: usize,
    site: u64,
) {
    // SAFETY: the caller's promise.
    let name = unsafe { std::slice::from_raw_parts(name, len) };
    with_thread_to_open(|thread| thread.begin_independent(cache, name, site));
}

/// Ends that call.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_io1_mpi_end() {
    if is_enabled() {
        with_thread(|thread| thread.end_independent());
    }
}
