//! The calls of libc that Laggard must see coming: those that end a process without its destructors,
//! those that the kernel allows only to a process with one thread, those that change the working
//! directory where no wrapper sees, and `dlclose`.
//!
//! Some take a list of any length, so each is passed on by a jump, with the stack as its caller made it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use laggard_files::distrust_directory;
use laggard_loader::Module;
use laggard_probe::{KeepErrno, Undisturbed, contain, is_enabled};

use crate::life::warn_of_unseen_openmp;

struct Watched {
    name: &'static str,
    /// Takes the call's first two arguments.
    before: fn(usize, usize),
    wrapper: unsafe extern "C" fn(),
    /// libc's function, or a preloaded one in front of it.
    next: AtomicUsize,
}

fn before_abrupt_exit(_status: usize, _: usize) {
    warn_of_unseen_openmp();
    laggard_collector::finish_abruptly();
}

/// Only the first thread to call `exit` runs the destructors. Another would end the process before
/// Laggard's, as when a whole team comes to Fortran's `stop`.
fn before_exit(status: usize, _: usize) {
    /// Its process and thread.
    static FIRST: AtomicU64 = AtomicU64::new(0);
    // SAFETY: no preconditions. Old glibc has no wrapper.
    let (process, thread) =
        (u64::from(std::process::id()), unsafe { libc::syscall(libc::SYS_gettid) });
    let caller = process << 32 | thread as u64;
    let before = FIRST.swap(caller, Relaxed);
    if before >> 32 == process && before != caller {
        before_abrupt_exit(status, 0);
    }
}

fn before_dlclose(_handle: usize, _: usize) {
    warn_of_unseen_openmp();
}

/// It may fail, so the run stays open. Under `--io`, `liblaggard_io` closes it next.
fn before_exec(_: usize, _: usize) {
    warn_of_unseen_openmp();
    if !laggard_files::is_on() {
        flush();
    }
}

/// The parent leaves by an `_exit` inside libc, and the child may move to `/`.
fn before_daemon(_: usize, _: usize) {
    distrust_directory();
    flush();
}

fn flush() {
    if is_enabled() {
        laggard_collector::flush();
    }
}

fn before_unseen_chdir(_: usize, _: usize) {
    distrust_directory();
}

/// The thread may get a working directory of its own.
fn before_unshare(flags: usize, _: usize) {
    const NEED_ONE_THREAD: libc::c_int =
        libc::CLONE_NEWUSER | libc::CLONE_THREAD | libc::CLONE_SIGHAND | libc::CLONE_VM;
    distrust_directory();
    if flags as libc::c_int & NEED_ONE_THREAD != 0 {
        laggard_collector::pause();
    }
}

/// 0 is whichever namespace the descriptor is of.
fn before_setns(_descriptor: usize, kinds: usize) {
    const NEED_ONE_THREAD: libc::c_int =
        libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWTIME;
    distrust_directory();
    if kinds as libc::c_int == 0 || kinds as libc::c_int & NEED_ONE_THREAD != 0 {
        laggard_collector::pause();
    }
}

fn before_syscall(number: usize, first: usize) {
    match number as libc::c_long {
        libc::SYS_exit_group => before_abrupt_exit(first, 0),
        libc::SYS_unshare => before_unshare(first, 0),
        libc::SYS_setns => before_setns(first, 0),
        libc::SYS_chdir | libc::SYS_fchdir | libc::SYS_chroot | libc::SYS_pivot_root => {
            distrust_directory();
        }
        _ => {}
    }
}

/// Returns where to jump.
extern "C" fn prepare(first: usize, second: usize, watched: &Watched) -> usize {
    if !Undisturbed::is_held() {
        let _errno = KeepErrno::default();
        contain(|| (watched.before)(first, second));
    }
    watched.next.load(Relaxed)
}

macro_rules! watch {
    ($($before:ident: $($name:literal)+;)+) => {
        const NAMES: &[&str] = &[$($($name),+),+];
        static ALL: &[&Watched] = &[$($({
            static WATCHED: Watched =
                Watched { name: $name, before: $before, wrapper, next: AtomicUsize::new(0) };

            #[unsafe(naked)]
            unsafe extern "C" fn wrapper() {
                laggard_arch::prepare_and_jump!(prepare, WATCHED)
            }
            &WATCHED
        }),+),+];
    };
}

watch! {
    before_abrupt_exit: "_exit" "_Exit";
    before_exit: "exit";
    before_dlclose: "dlclose";
    before_daemon: "daemon";
    before_exec: "execl" "execle" "execlp" "execv" "execve" "execvp" "execvpe" "execveat" "fexecve" "quick_exit";
    before_unseen_chdir: "nftw" "nftw64" "fts_open" "fts64_open" "chroot" "pivot_root";
    before_unshare: "unshare";
    before_setns: "setns";
    before_syscall: "syscall";
}

/// Watches a module's calls from now on.
pub(crate) fn attach(module: &Module) {
    // Laggard's own calls need no watching, unless it is part of the executable.
    if module.image.file_name().starts_with(b"liblaggard") {
        return;
    }
    let calls = module.image.imports(NAMES).filter_map(|import| {
        let watched = ALL.iter().find(|it| it.name.as_bytes() == import.name.to_bytes())?;
        Some((import, watched.wrapper as usize, &watched.next))
    });
    // SAFETY: each wrapper ends by jumping to the import's own function.
    unsafe { module.wrap(calls) };
}
