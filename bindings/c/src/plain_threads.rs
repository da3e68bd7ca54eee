//! Has the threads that a program creates record, although they may never call Laggard.
//!
//! Only in the process that `laggard run` started: a script's other commands, and an MPI job's helper
//! threads, are not what the user asked about.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use laggard_config::launcher::RUNNER;
use laggard_loader::Module;
use laggard_probe::{KeepErrno, Undisturbed, is_enabled, with_thread_to_open};
use laggard_record::{MOST_PLAIN_THREADS, is_runtime};

/// Giving a thread its ring takes some of its stack.
const LEAST_STACK_BYTES: usize = 64 << 10;

type Start = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
type Create = unsafe extern "C" fn(
    *mut libc::pthread_t,
    *const libc::pthread_attr_t,
    Start,
    *mut c_void,
) -> c_int;

/// libc's function, or a preloaded one in front of it.
static NEXT: AtomicUsize = AtomicUsize::new(0);

/// A forked child has another parent.
pub(crate) fn is_the_program() -> bool {
    static RUNNER_PID: OnceLock<Option<u32>> = OnceLock::new();
    let runner = RUNNER_PID.get_or_init(|| std::env::var(RUNNER).ok()?.parse().ok());
    *runner == Some(std::os::unix::process::parent_id())
}

/// Sees a module's new threads from now on. Call it from a constructor.
pub(crate) fn attach(module: &Module) {
    if is_the_program() && !is_runtime(&String::from_utf8_lossy(module.image.file_name())) {
        let imports =
            module.image.imports(&["pthread_create"]).filter(|it| it.name == c"pthread_create");
        // SAFETY: `create` has that function's type, and calls it.
        unsafe { module.wrap(imports.map(|import| (import, create as *const () as usize, &NEXT))) };
    }
}

unsafe extern "C" fn create(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    start: Start,
    argument: *mut c_void,
) -> c_int {
    static CREATED: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: it was stored before any call was sent here.
    let next = unsafe { std::mem::transmute::<usize, Create>(NEXT.load(Relaxed)) };
    let mut stack_bytes = usize::MAX;
    if !attributes.is_null() {
        // SAFETY: the program has initialised them.
        unsafe { libc::pthread_attr_getstacksize(attributes, &mut stack_bytes) };
    }
    let is_wanted = is_enabled()
        && !Undisturbed::is_held()
        && stack_bytes >= LEAST_STACK_BYTES
        && is_the_program()
        && CREATED.fetch_add(1, Relaxed) < MOST_PLAIN_THREADS;
    if !is_wanted {
        // SAFETY: the program's own call.
        return unsafe { next(thread, attributes, start, argument) };
    }
    let task = {
        let _errno = KeepErrno::default();
        with_thread_to_open(|_| {});
        Box::into_raw(Box::new((start, argument)))
    };
    // SAFETY: the program's call, with a start of ours. The task is freed here only if no thread has it.
    unsafe {
        let error = next(thread, attributes, begin, task.cast());
        if error != 0 {
            drop(Box::from_raw(task));
        }
        error
    }
}

/// Nothing is left to drop while the program's function runs, since `pthread_exit` unwinds through here.
unsafe extern "C-unwind" fn begin(task: *mut c_void) -> *mut c_void {
    // SAFETY: this is the box from `create`, which is given to one thread.
    let (start, argument) = *unsafe { Box::from_raw(task.cast::<(Start, *mut c_void)>()) };
    with_thread_to_open(|_| {});
    // SAFETY: what the program asked for.
    unsafe { start(argument) }
}
