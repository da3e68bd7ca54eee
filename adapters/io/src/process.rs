//! Ways to end a process that run no exit handler, for which the run is closed first; and ways to
//! start one that run no fork handler.

use std::ffi::{CStr, c_char};

use crate::next::{Next, Word, next, wrap};
use crate::probe::{laggard_io1_leave, laggard_io1_share, laggard_io1_stay};

/// Many callers try one path after another, and closing the run for each would be slow.
/// `errno` is about to be set or lost anyway.
fn may_run(program: *const c_char) -> bool {
    // SAFETY: the kernel checks the pointer.
    unsafe { libc::syscall(libc::SYS_faccessat, libc::AT_FDCWD, program, libc::X_OK) == 0 }
}

/// The same for a name that libc looks for in `PATH`.
fn may_be_found(program: *const c_char) -> bool {
    // SAFETY: libc is about to read both in the same way.
    let (name, directories) = unsafe {
        let path = libc::getenv(c"PATH".as_ptr());
        let path = if path.is_null() { c"/bin:/usr/bin" } else { CStr::from_ptr(path) };
        (CStr::from_ptr(program).to_bytes_with_nul(), path.to_bytes())
    };
    if name.contains(&b'/') {
        return may_run(program);
    }
    directories.split(|&byte| byte == b':').any(|directory| {
        let directory = if directory.is_empty() { b"." } else { directory };
        // The stack may be a signal handler's, so a longer path is taken on trust.
        let mut whole = [0u8; 512];
        let bytes = directory.iter().chain(b"/").chain(name);
        whole.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        whole.last() != Some(&0) || may_run(whole.as_ptr().cast())
    })
}

extern "C" fn before_sharing(_: Word, _: Word, next: &Next) -> usize {
    laggard_io1_share();
    next.address()
}

/// These return twice, so they are jumped to with the stack as the caller made it.
macro_rules! jump {
    ($before:ident: $($name:ident)*) => {$(
        const _: () = {
            next!($name);

            // SAFETY: `$before` has the signature that this expects, and no argument is a float.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                laggard_arch::prepare_and_jump!($before, NEXT)
            }
        };
    )*};
}

jump!(before_sharing: vfork __vfork clone __clone);

/// Makes a call that returns only if it fails.
fn leaves(is_likely: bool, call: impl FnOnce() -> Word) -> Word {
    let has_left = is_likely && laggard_io1_leave();
    let result = call();
    if has_left {
        laggard_io1_stay();
    }
    result
}

wrap! {
    [_exit _Exit](status) |call| leaves(true, call);
    [execv](path, arguments) |call| leaves(may_run(path as _), call);
    [execve](path, arguments, environment) |call| leaves(may_run(path as _), call);
    [execvp](name, arguments) |call| leaves(may_be_found(name as _), call);
    [execvpe](name, arguments, environment) |call| leaves(may_be_found(name as _), call);
    [fexecve](fd, arguments, environment) |call| leaves(true, call);
    [execveat](at, path, arguments, environment, flags) |call| leaves(true, call);
}

/// The environment follows the null that ends the arguments.
unsafe extern "C" fn execve_from_list(path: Word, arguments: *const Word) -> Word {
    // SAFETY: `execle` demands both of its caller.
    unsafe {
        let count = (0..usize::MAX).take_while(|&at| *arguments.add(at) != 0).count();
        execve(path, arguments as Word, *arguments.add(count + 1))
    }
}

/// Each takes its arguments as a list, and calls the form that takes an array.
macro_rules! listed {
    ($($name:ident $with_array:ident;)*) => {$(
        // SAFETY: every argument is a pointer.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            laggard_arch::call_with_array!($with_array)
        }
    )*};
}

listed! {
    execl execv;
    execlp execvp;
    execle execve_from_list;
}
