//! The tool interface: subscriptions to rows as they stream, and summaries on request.

pub mod abi;
mod feed;
mod plugins;
mod subscription;
mod summaries;

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use laggard_probe::{KeepErrno, Lock, Undisturbed, contain};

use self::abi::*;
pub(crate) use self::plugins::{load_plugins, start_plugins};
use self::subscription::{Outlet, Subscription, Tool};
pub(crate) use self::summaries::Subscribers;
use self::summaries::{Answer, Question, SUMMARIES};
use crate::host::control::Control;
use crate::host::session::{Config, config};
use crate::host::system;

const MAX_SUBSCRIPTIONS: usize = 8;
/// For an answer from the collector, and at exit for all subscribers to end.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);
/// The part of that in which an ending subscriber still gets what is queued.
const GRACE: Duration = Duration::from_millis(500);

/// A process's tools.
#[derive(Default)]
pub(crate) struct Tools {
    /// Until set, the collector looks at nothing else here.
    is_used: AtomicBool,
    has_plugins: AtomicBool,
    last_id: AtomicI32,
    subscriptions: Lock<Vec<Arc<Subscription>>>,
    /// For the collector to take.
    new: Lock<Vec<Outlet>>,
    questions: Lock<Vec<Arc<Question>>>,
    /// The summaries as the collector left them.
    last: OnceLock<[Answer; SUMMARIES.len()]>,
}

impl Tools {
    pub fn is_used(&self) -> bool {
        self.is_used.load(SeqCst)
    }

    fn add(&self, tool: Tool, is_plugin: bool, config: &Config) -> Result<c_int, c_int> {
        let mut subscriptions = self.subscriptions.lock();
        subscriptions.retain(|it| !it.has_ended());
        let id = self.last_id.load(SeqCst).checked_add(1).ok_or(LAGGARD_TOO_MANY)?;
        let outlet = (subscriptions.len() < MAX_SUBSCRIPTIONS)
            .then(|| Subscription::open(id, is_plugin, tool, config.affinity));
        let outlet = outlet.flatten().ok_or(LAGGARD_TOO_MANY)?;
        self.last_id.store(id, SeqCst);
        subscriptions.push(outlet.subscription.clone());
        self.new.lock().push(outlet);
        self.is_used.store(true, SeqCst);
        Ok(id)
    }
}

/// Ends the chosen subscriptions, and returns whether there were any. With no `patience` it waits
/// for as long as a function of theirs runs.
fn end(
    control: &Control,
    patience: Option<Duration>,
    chosen: impl Fn(&Subscription) -> bool,
) -> bool {
    if !control.tools.is_used.load(SeqCst) {
        return false;
    }
    let start = Instant::now();
    let mut ending = control.tools.subscriptions.lock().clone();
    ending.retain(|it| chosen(it) && !it.has_ended());
    ending.iter().for_each(|it| it.must_close.store(true, SeqCst));
    control.wake_collector();
    if control.closed.get().is_some() {
        control.tools.new.lock().clear();
    }
    // A subscriber cannot wait for itself.
    let others = || ending.iter().filter(|it| it.thread.get() != Some(&system::thread_id()));
    others().for_each(|it| it.await_end(Some(GRACE.saturating_sub(start.elapsed()))));
    ending.iter().for_each(|it| it.abandon());
    others().for_each(|it| it.await_end(patience.map(|all| all.saturating_sub(start.elapsed()))));
    !ending.is_empty()
}

/// As the process ends, after the collector has.
pub(crate) fn end_plugins(control: &Control) {
    end(control, Some(PATIENCE), |it| it.is_plugin);
}

/// Before the destructors of whatever the program had made when it subscribed.
extern "C" fn end_at_exit() {
    let is_due = |it: &Subscription| !it.is_plugin && !it.must_close.load(SeqCst);
    contain(|| Control::get().map(|control| end(control, Some(PATIENCE), is_due)));
}

/// Runs a call from a tool, after starting the collector if nothing has been recorded yet.
fn call(work: impl FnOnce(&Control) -> Result<c_int, c_int>) -> c_int {
    let _errno = KeepErrno::default();
    if Control::get().is_none() {
        laggard_probe::with_thread(|_| {});
    }
    let outcome = Control::get().and_then(|control| contain(|| work(control)));
    outcome.unwrap_or(Err(LAGGARD_OFF)).unwrap_or_else(|status| status)
}

fn ask(control: &Control, table: usize) -> Answer {
    let tools = &control.tools;
    let question = Arc::new(Question { table, answer: OnceLock::new() });
    tools.is_used.store(true, SeqCst);
    tools.questions.lock().push(question.clone());
    control.wake_collector();
    let answer = || question.answer.get().or(tools.last.get().map(|last| &last[table]));
    let is_over =
        control.bell.wait(PATIENCE, || answer().is_some() || control.closed.get().is_some());
    tools.questions.lock().retain(|it| !Arc::ptr_eq(it, &question));
    let _undisturbed = Undisturbed::default();
    answer().cloned().unwrap_or(Err(if is_over { LAGGARD_OFF } else { LAGGARD_BUSY }))
}

/// `laggard_subscribe`.
///
/// # Safety
/// `subscriber` is null, or is as its header describes.
pub unsafe fn subscribe(subscriber: *const Subscriber) -> c_int {
    // SAFETY: the caller's promise.
    let tool = match unsafe { Tool::check(subscriber) } {
        Ok(tool) => tool,
        Err(status) => return status,
    };
    call(|control| {
        let config = config().filter(|_| laggard_probe::is_enabled()).ok_or(LAGGARD_OFF)?;
        let id = control.tools.add(tool, false, config)?;
        // SAFETY: the handler may be called at any time, and the library is never unloaded.
        unsafe { libc::atexit(end_at_exit) };
        // A pass that is under way would not hand on what the program records next.
        let _ = ask(control, 0);
        Ok(id)
    })
}

/// `laggard_unsubscribe`.
pub fn unsubscribe(id: c_int) -> c_int {
    let is_chosen = |it: &Subscription| it.id == id && !it.is_plugin;
    call(|control| end(control, None, is_chosen).then_some(0).ok_or(LAGGARD_INVALID))
}

/// `laggard_summary`.
///
/// # Safety
/// Each pointer is null, or else `table` is terminated and the others are valid for writing.
pub unsafe fn summary(
    table: *const c_char,
    schema: *mut ArrowSchema,
    rows: *mut ArrowArray,
) -> c_int {
    if table.is_null() || schema.is_null() || rows.is_null() {
        return LAGGARD_INVALID;
    }
    // SAFETY: the caller's promise.
    let name = unsafe {
        schema.write(ArrowSchema::empty());
        rows.write(ArrowArray::empty());
        CStr::from_ptr(table).to_bytes()
    };
    let Some(table) = SUMMARIES.iter().position(|it| it.as_bytes() == name) else {
        return LAGGARD_UNKNOWN_TABLE;
    };
    call(|control| {
        let batch = ask(control, table)?;
        let _undisturbed = Undisturbed::default();
        let exported = { batch }.export();
        // SAFETY: both were initialised above.
        unsafe { (*schema, *rows) = exported };
        Ok(0)
    })
}
