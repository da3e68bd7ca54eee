//! Runs `laggard resolve` at exit, so that a run has its source locations before the program can be
//! rebuilt. Debug information can take gigabytes, so it is read in another process.
//!
//! A go-between keeps that process's `SIGCHLD` from the application.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use laggard_probe::Undisturbed;

/// How long exit waits, in milliseconds. After that the helper goes on alone.
pub(crate) const PATIENCE_MS: u32 = 3000;
const STACK_BYTES: usize = 256 << 10;

/// The `laggard` command that was installed with this library, or else the one on `PATH`.
fn command() -> Option<PathBuf> {
    let library = laggard_probe::code_range(command as *const () as u64).map(|(path, _)| path);
    let directory =
        library.and_then(|path| Some(Path::new(&path).canonicalize().ok()?.parent()?.to_owned()));
    let beside = directory.into_iter().flat_map(|lib| [lib.join("../bin"), lib]);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter(|directory| directory.is_absolute());
    beside.chain(on_path).map(|directory| directory.join("laggard")).find(|path| path.is_file())
}

/// Without the command, or if it fails, `laggard report` does this later. With `awaits_ranks` it
/// first gives the launcher's other ranks a moment to close their files.
pub(crate) fn resolve(run: &Path, awaits_ranks: bool) -> Option<()> {
    let text = |path: &Path| CString::new(path.as_os_str().as_bytes()).ok();
    let (command, run) = (text(&command()?)?, text(run)?);
    let ranks = laggard_config::job::size().filter(|_| awaits_ranks).unwrap_or(0);
    let ranks = CString::new(format!("--await-ranks={ranks}")).ok()?;
    let mut arguments =
        [command.as_ptr(), c"resolve".as_ptr(), ranks.as_ptr(), run.as_ptr(), null()];
    let mut stack = vec![0u128; STACK_BYTES / 16];
    let _undisturbed = Undisturbed::default();
    // The application must see no `SIGCHLD` and no child to reap. A child that execs always sends
    // one, so the helper belongs to a go-between, which is cloned without an exit signal.
    // SAFETY: the go-between has its own stack, and this thread sleeps until it exits, so what it
    // borrows stays alive and it alone uses this thread's `errno`. It can run no signal handler.
    unsafe {
        let flags = libc::CLONE_VM | libc::CLONE_VFORK;
        let pid = libc::clone(
            go_between,
            stack.as_mut_ptr_range().end.cast(),
            flags,
            arguments.as_mut_ptr().cast(),
        );
        (pid > 0 && libc::waitpid(pid, null_mut(), libc::__WCLONE) == pid).then_some(())
    }
}

extern "C" fn go_between(arguments: *mut c_void) -> c_int {
    let arguments = arguments.cast::<*mut c_char>();
    let environment: [*mut c_char; 1] = [null_mut()];
    let mut pid = 0;
    // SAFETY: `arguments` is the array from `resolve`. The descriptor table is this process's own
    // copy, so replacing the standard streams does not touch the application's.
    unsafe {
        // A helper that outlives the application must not hold its pipes open.
        let nowhere = libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
        for stream in 0..3 {
            libc::dup2(nowhere, stream);
        }
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        if libc::posix_spawn(&mut pid, *arguments, null(), null(), arguments, environment.as_ptr())
            == 0
        {
            let mut waited_ms = 0;
            while waited_ms < PATIENCE_MS && libc::waitpid(pid, null_mut(), libc::WNOHANG) == 0 {
                libc::usleep(1000);
                waited_ms += 1;
            }
        }
    }
    0
}
