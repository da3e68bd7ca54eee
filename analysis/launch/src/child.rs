//! Standing between a program and whoever signals it or waits for it.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::emulate_default_handler;
use signal_hook::low_level::siginfo::Cause;

use crate::witness::Witness;

static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// Runs before Rust's `main` ignores `SIGPIPE`, whatever it was.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        IGNORED_SIGPIPE.store(laggard_config::sigpipe::ignores_sigpipe(), Relaxed);
    }
    note
};

fn inherit_sigpipe(command: &mut Command) -> &mut Command {
    laggard_config::sigpipe::pass_sigpipe(command, IGNORED_SIGPIPE.load(Relaxed))
}

/// Makes a file that reaches the limit on size give an error, like a full disk. A program that this
/// process starts still gets `SIGXFSZ` as this one did, since `exec` resets a handler.
pub fn survive_size_limit() {
    extern "C" fn nothing(_: libc::c_int) {}
    // SAFETY: the handler does nothing, so it may run at any time.
    unsafe {
        if libc::signal(libc::SIGXFSZ, nothing as *const () as libc::sighandler_t) == libc::SIG_IGN
        {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
}

/// Replaces this process with a command. It returns only if that fails.
pub fn become_program(words: &[OsString]) -> io::Error {
    inherit_sigpipe(Command::new(&words[0]).args(&words[1..])).exec()
}

/// Those that would end this process, and that are not faults of its own.
fn signals_to_pass_on() -> impl Iterator<Item = libc::c_int> {
    use libc::*;
    let named = [
        SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGURG, SIGXCPU,
        SIGVTALRM, SIGPROF, SIGWINCH, SIGIO, SIGPWR,
    ];
    named.into_iter().chain(SIGRTMIN()..=SIGRTMAX())
}

fn spawn(command: &mut Command) -> io::Result<Child> {
    let parent = std::process::id();
    // SAFETY: this process has no handler for `SIGCHLD` yet. While it is ignored, a child's status is
    // lost. The closure makes only system calls.
    unsafe {
        let inherited = libc::signal(SIGCHLD, libc::SIG_DFL);
        inherit_sigpipe(command).pre_exec(move || {
            libc::signal(SIGCHLD, inherited);
            // Whoever kills this process means the program.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            if libc::getppid() as u32 != parent {
                libc::raise(libc::SIGKILL);
            }
            Ok(())
        });
    }
    command.spawn()
}

/// Runs a command to its end, passing on the signals that only this process was sent.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let mut witness = Witness::start().ok();
    let mut child = spawn(command)?;
    // Only now, so that the program inherits what we did, such as `nohup`'s ignored SIGHUP.
    let mut signals = SignalsInfo::<WithOrigin>::new(signals_to_pass_on().chain([SIGCHLD]))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let pid = child.id() as libc::pid_t;
        for origin in signals.wait().filter(|origin| origin.signal != SIGCHLD) {
            let was_for_all = witness.as_mut().is_some_and(|it| it.has_had(origin.signal));
            let is_from_child = origin.process.is_some_and(|sender| sender.pid == pid);
            // SAFETY: no preconditions. The child is not reaped yet, so the id is still its own.
            unsafe {
                let has_had_it = was_for_all && libc::getpgid(pid) == libc::getpgrp();
                // A terminal's signals have reached the program already.
                if matches!(origin.cause, Cause::Sent(_)) && !is_from_child && !has_had_it {
                    libc::kill(pid, origin.signal);
                }
            }
        }
    }
}

/// Ends this process as the program ended: with its status, or by its signal.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: the limit is valid for reading. Our core must not overwrite the program's.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    let _ = emulate_default_handler(signal);
    ExitCode::from(128 + signal as u8)
}
