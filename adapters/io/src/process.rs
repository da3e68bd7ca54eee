//! Ways to end a process that run no exit handler. The run is closed first.

use std::ffi::{CStr, c_char};

use crate::next::{Next, Word, next, wrap};
use crate::probe::laggard_io1_leave;

/// Many callers try one path after another, and a process whose `exec` fails is recorded no further.
fn leave_for(program: Word) {
    // SAFETY: the kernel checks the pointer, and it is read here only if it was bad for no other
    // reason than that there is no such file. `errno` is about to be set or lost anyway.
    let may_run = unsafe {
        libc::syscall(libc::SYS_faccessat, libc::AT_FDCWD, program, libc::X_OK) == 0
            || (*libc::__errno_location() == libc::ENOENT
                && !CStr::from_ptr(program as *const c_char).to_bytes().contains(&b'/'))
    };
    if may_run {
        laggard_io1_leave();
    }
}

extern "C" fn before_exec(program: Word, next: &Next) -> usize {
    leave_for(program);
    next.address()
}

/// These take a list of any length, so they are jumped to with the stack as the caller made it.
macro_rules! exec {
    ($($name:ident)*) => {$(
        const _: () = {
            next!($name);

            // SAFETY: the arguments' registers are restored, and seven words keep the stack aligned.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                std::arch::naked_asm!(
                    ".irp r, rdi, rsi, rdx, rcx, r8, r9, rax",
                    "push \\r",
                    ".endr",
                    "lea rsi, [rip + {}]",
                    "call {}",
                    "mov r11, rax",
                    ".irp r, rax, r9, r8, rcx, rdx, rsi, rdi",
                    "pop \\r",
                    ".endr",
                    "jmp r11",
                    sym NEXT,
                    sym before_exec,
                )
            }
        };
    )*};
}

exec!(execl execle execlp execv execve execvp execvpe);

fn leaves(call: impl FnOnce() -> Word) -> Word {
    laggard_io1_leave();
    call()
}

wrap! {
    [_exit _Exit](status) |call| leaves(call);
    [fexecve](fd, arguments, environment) |call| leaves(call);
    [execveat](at, path, arguments, environment, flags) |call| leaves(call);
}
