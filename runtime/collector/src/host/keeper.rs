//! The keeper: a thread that speaks for the collector, and sees the process off.
//!
//! The collector has descriptors of its own, and may be stuck on a file system for ever. The keeper
//! shares the application's, opens none, and always ends its waits. It also does the work of exit,
//! since the exiting thread may be in a signal handler, with `malloc` locked.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use laggard_config::job;
use laggard_config::silence::explain_stall;
use laggard_probe::contain;

use crate::host::control::Control;
use crate::host::membership::announce;
use crate::host::say::say;
use crate::host::session::Config;
use crate::host::{crew, helper, sigterm, threads};
use crate::pipeline::worker;

/// How often it looks whether the application has any thread left.
const WATCH_INTERVAL: Duration = Duration::from_millis(900);

/// The thread's whole life, which the pause after the first `pauses` ends.
pub(crate) fn run(config: &'static Config, control: &'static Control, pauses: u64) {
    match await_end(control, pauses) {
        End::Pause => {}
        End::Exit => see_off(config, control),
        End::LastThread => {
            see_off(config, control);
            // SAFETY: no thread of the application is left, and libc would do the same for the last.
            unsafe { libc::exit(0) };
        }
    }
}

/// Closes the run. With no keeper, the exiting thread does this.
pub(crate) fn see_off(config: &'static Config, control: &'static Control) {
    contain(|| close(config, control));
    control.set(&control.is_done);
    sigterm::die_if_due(control);
}

enum End {
    Pause,
    Exit,
    /// The application's last thread has left without `exit`.
    LastThread,
}

/// Prints the collector's messages until `is_done`, and returns false if `patience` runs out first.
fn relay(control: &Control, patience: Duration, is_done: impl Fn() -> bool) -> bool {
    control.bell.wait(patience, || {
        let is_done = is_done();
        let messages = std::mem::take(&mut *control.messages.lock());
        messages.iter().for_each(|message| say(message));
        is_done
    })
}

fn await_end(control: &Control, pauses: u64) -> End {
    let is_paused = || control.pauses.load(SeqCst) != pauses;
    let is_ending = || control.is_exiting.load(SeqCst) || control.is_terminated.load(SeqCst);
    while !relay(control, WATCH_INTERVAL, || is_paused() || is_ending()) {
        if threads::are_alone() {
            return End::LastThread;
        }
    }
    if is_paused() { End::Pause } else { End::Exit }
}

fn close(config: &'static Config, control: &Control) {
    let is_first = control.is_first;
    laggard_probe::disable();
    control.inbox.take_last_readings();
    let patience = control.patience();
    control.set(&control.must_close);
    if crew::take_collectors_place(control) {
        worker::collect(config, control);
    }
    let is_closed = relay(control, patience, || control.closed.get().is_some());
    if !is_closed && is_first {
        say(&explain_stall(&config.directory));
    }
    crate::services::tools::end_plugins(control);
    let Some(Some(closed)) = control.closed.get() else { return };
    let has_peers = job::size().is_some_and(|size| size > 1);
    let has_time = !control.is_terminated.load(SeqCst);
    if config.rank == 0 && (closed.has_sites || has_peers) && config.settings.resolve && has_time {
        helper::resolve(&closed.directory, has_peers);
    }
    if is_first && !config.settings.quiet {
        announce(&closed.directory);
    }
}
