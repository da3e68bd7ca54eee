//! The adapter interface of `laggard.h`. Its comments are copied there.
#![allow(clippy::missing_safety_doc, reason = "the crate's conventions are the one contract")]

use std::ffi::{c_char, c_int, c_void};

use laggard_probe::{Fork, Task, ThreadRecorder, is_enabled, with_thread};
use laggard_record::Use;

use crate::api::with_text;

#[inline(always)]
fn record(event: impl FnOnce(&mut ThreadRecorder)) {
    if is_enabled() {
        with_thread(event);
    }
}

/// Declares a task, which happens after all that the caller has done. Tasks of one name are
/// compared with each other. Returns 0 when recording is off.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_task_create(name: *const c_char) -> u64 {
    let mut task = 0;
    // SAFETY: the crate's convention for strings.
    unsafe { with_text(name, |thread, name| task = thread.declare_task(name).0) };
    task
}

/// Says that a task which has not begun reads or writes `data`. It then happens after the last
/// task that wrote that and, if it writes, after those that have read it since.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_task_depend(task: u64, data: *const c_void, is_write: c_int) {
    let how = if is_write != 0 { Use::Write } else { Use::Read };
    record(|thread| thread.declare_dependence(Task(task), data as u64, how));
}

/// Starts or resumes a task on this thread. One that was running here goes on when it is over.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_task_begin(task: u64) {
    record(|thread| thread.begin_declared(Task(task)));
}

/// Suspends this thread's innermost task, if it has one, and runs `next` in its place, or nothing
/// if that is 0. Any thread may resume the suspended task.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_task_switch(next: u64) {
    record(|thread| thread.switch_declared(Task(next)));
}

/// Ends this thread's innermost task for good.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_task_end(task: u64) {
    record(|thread| thread.end_declared(Task(task)));
}

/// Starts an edge. Call it before the message can be received. `channel` is never read.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_send(channel: *const c_void, message: u64) {
    record(|thread| thread.send_message(channel as u64, message));
}

/// Ends the oldest edge with this channel and message. Call it once the message has arrived.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_receive(channel: *const c_void, message: u64) {
    record(|thread| thread.receive_message(channel as u64, message));
}

/// Begins a wait for other tasks, which is not work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_wait_begin(name: *const c_char) {
    // SAFETY: the crate's convention for strings.
    unsafe { with_text(name, ThreadRecorder::begin_declared_wait) }
}

/// Ends it. What follows happens after all the messages that were received in it.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_wait_end() {
    record(ThreadRecorder::end_declared_wait);
}

/// Declares a team: threads that meet at barriers. Returns 0 when recording is off.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_team_create(name: *const c_char) -> u64 {
    let mut team = 0;
    // SAFETY: the crate's convention for strings.
    unsafe { with_text(name, |thread, name| team = thread.declare_team(name).0) };
    team
}

/// Makes this thread number `member`, from 0, of a team of `size` threads.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_team_enter(team: u64, member: c_int, size: c_int) {
    record(|thread| thread.enter_declared_team(Fork(team), member, size));
}

/// Takes this thread out of its innermost team. That is not a barrier.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_team_leave() {
    record(ThreadRecorder::leave_declared_team);
}

/// Arrives at a barrier of this thread's whole team.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_barrier_begin(name: *const c_char) {
    // SAFETY: the crate's convention for strings.
    unsafe { with_text(name, ThreadRecorder::begin_declared_barrier) }
}

/// Leaves it, once every member has arrived.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_barrier_end() {
    record(ThreadRecorder::end_declared_barrier);
}

/// Begins this thread's share of a loop. `iterations` are the whole team's, or 0 if unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_loop_begin(name: *const c_char, iterations: u64) {
    // SAFETY: the crate's convention for strings.
    unsafe { with_text(name, |thread, name| thread.begin_declared_loop(name, iterations)) }
}

/// Ends it.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_loop_end() {
    record(ThreadRecorder::end_declared_loop);
}
