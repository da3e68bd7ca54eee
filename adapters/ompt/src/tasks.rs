//! The callbacks for explicit tasks and their dependences.
//!
//! Only what does not depend on the schedule is passed on. So dependences come from the clauses,
//! and not from the runtime's own edges, which leave out a predecessor that has already ended.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use laggard_probe::{Switch, Task, ThreadRecorder, warn_of_doacross};
use laggard_record::{Creation, EdgeKind, Use};

use crate::abi::*;
use crate::callbacks::{Code, Slot, record, value};
use crate::site::{caller, site};

pub(crate) static GET_TASK_INFO: OnceLock<GetTaskInfo> = OnceLock::new();

pub(crate) extern "C" fn task_create(
    parent: Slot,
    _frame: Code,
    task: Option<&mut Data>,
    flags: c_int,
    _has_dependences: c_int,
    code: Code,
) {
    // A wait for dependences comes as a task. libomp aborts if its word is not left as 0.
    if flags & TASK_TASKWAIT != 0 {
        return record(|thread| thread.begin_taskwait(site(code)));
    }
    let Some(task) = task.filter(|_| flags & TASK_EXPLICIT != 0) else { return };
    record(|thread| {
        let is_undeferred = flags & TASK_UNDEFERRED != 0 && is_current(task);
        let flags = if is_undeferred { Creation::UNDEFERRED } else { 0 }
            | if flags & TASK_FINAL != 0 { Creation::FINAL } else { 0 };
        task.value = thread.create_task(Task(value(parent)), site(code), flags).0;
    });
}

/// In a team of one, libomp calls every task undeferred. But only one with `if(0)` is current
/// already while it is being created.
fn is_current(task: &Data) -> bool {
    let mut current = null_mut();
    if let Some(get_task_info) = GET_TASK_INFO.get() {
        let unwanted = null_mut::<c_void>();
        // SAFETY: this is the runtime's entry point, which skips the results that are null.
        unsafe { get_task_info(0, unwanted, &mut current, unwanted, unwanted, unwanted) };
    }
    std::ptr::eq(current, task)
}

pub(crate) extern "C" fn task_schedule(prior: Slot, status: c_int, next: Slot) {
    let why = match status {
        TASK_COMPLETE | TASK_CANCEL => Switch::Finished,
        TASK_DETACH => Switch::Detached,
        TASK_SWITCH | TASK_YIELD => Switch::Suspended,
        TASK_LATE_FULFILL => return record(|thread| thread.fulfil_task(Task(value(prior)))),
        TASKWAIT_COMPLETE => return record(|thread| thread.end_taskwait(EdgeKind::Dependence)),
        _ => return,
    };
    // In a cancelled group, a fulfilment is reported as a cancellation, with no task to run next.
    if status == TASK_CANCEL && next.is_none() {
        return record(|thread| thread.fulfil_task(Task(value(prior))));
    }
    record(|thread| thread.switch_task(Task(value(prior)), why, Task(value(next))));
}

pub(crate) extern "C" fn dependences(task: Slot, list: *const Dependence, count: c_int) {
    if list.is_null() || count <= 0 {
        return;
    }
    // SAFETY: the runtime passes an array of `count` dependences, valid for the call.
    let list = unsafe { std::slice::from_raw_parts(list, count as usize) };
    if matches!(list[0].kind, DEPENDENCE_TYPE_SOURCE | DEPENDENCE_TYPE_SINK) {
        return doacross();
    }
    record(|thread| {
        for Dependence { variable, kind } in list {
            let how = match *kind {
                DEPENDENCE_TYPE_IN => Use::Read,
                DEPENDENCE_TYPE_MUTEXINOUTSET => Use::Exclusive,
                DEPENDENCE_TYPE_INOUTSET => Use::Shared,
                DEPENDENCE_TYPE_OUT_ALL_MEMORY | DEPENDENCE_TYPE_INOUT_ALL_MEMORY => {
                    Use::Everything
                }
                _ => Use::Write,
            };
            thread.depend(Task(value(task)), variable.value, how);
        }
    });
}

/// The runtime reports the end of a wait in a doacross loop, but not its start.
fn doacross() {
    record(|thread| {
        thread.obscure_stretch();
        warn_of_doacross();
    });
}

/// Only this tells where a `taskgroup` begins. The rest is known from the waits.
pub(crate) extern "C" fn sync_region(
    kind: c_int,
    endpoint: c_int,
    _parallel: *mut Data,
    _task: *mut Data,
    _code: Code,
) {
    if (kind, endpoint) == (SYNC_REGION_TASKGROUP, SCOPE_BEGIN) {
        record(ThreadRecorder::begin_taskgroup);
    }
}

pub(crate) fn wait(awaited: EdgeKind, endpoint: c_int, code: Code) {
    match endpoint {
        SCOPE_BEGIN => record(|thread| thread.begin_taskwait(site(code))),
        SCOPE_END => record(|thread| thread.end_taskwait(awaited)),
        _ => {}
    }
}

/// libomp gives a `taskloop` and its tasks an address of its own.
pub(crate) fn taskloop(endpoint: c_int, code: Code) {
    match (endpoint, site(code)) {
        (SCOPE_BEGIN, 0) => record(|thread| thread.begin_taskloop(caller())),
        (SCOPE_BEGIN, site) => record(|thread| thread.begin_taskloop(site)),
        (SCOPE_END, _) => record(ThreadRecorder::end_taskloop),
        _ => {}
    }
}
