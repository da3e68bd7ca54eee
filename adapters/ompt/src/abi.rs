//! The types and numbers of OpenMP 5.2, chapter 19. A test checks them against `omp-tools.h`, in
//! which each constant's name is in lower case, after `ompt_`.

use std::ffi::{c_char, c_int, c_void};

/// `ompt_data_t`: a word that the runtime keeps for the tool.
#[repr(C)]
pub struct Data {
    pub(crate) value: u64,
}

/// `ompt_dependence_t`.
#[repr(C)]
pub struct Dependence {
    pub(crate) variable: Data,
    pub(crate) kind: c_int,
}

pub type Lookup = unsafe extern "C" fn(*const c_char) -> *const c_void;
pub type SetCallback = unsafe extern "C" fn(c_int, *const c_void) -> c_int;
pub type GetTaskInfo = unsafe extern "C" fn(c_int, Out, *mut *mut Data, Out, Out, Out) -> c_int;
/// A result that is not wanted.
type Out = *mut c_void;

/// `ompt_start_tool_result_t`.
#[repr(C)]
pub struct StartToolResult {
    pub(crate) initialize: unsafe extern "C" fn(Lookup, c_int, *mut Data) -> c_int,
    pub(crate) finalize: unsafe extern "C" fn(*mut Data),
    pub(crate) tool_data: Data,
}

pub const SET_SOMETIMES: c_int = 3;

pub const CALLBACK_THREAD_BEGIN: c_int = 1;
pub const CALLBACK_THREAD_END: c_int = 2;
pub const CALLBACK_PARALLEL_BEGIN: c_int = 3;
pub const CALLBACK_PARALLEL_END: c_int = 4;
pub const CALLBACK_TASK_CREATE: c_int = 5;
pub const CALLBACK_TASK_SCHEDULE: c_int = 6;
pub const CALLBACK_IMPLICIT_TASK: c_int = 7;
pub const CALLBACK_SYNC_REGION_WAIT: c_int = 16;
pub const CALLBACK_MUTEX_RELEASED: c_int = 17;
pub const CALLBACK_DEPENDENCES: c_int = 18;
pub const CALLBACK_WORK: c_int = 20;
pub const CALLBACK_SYNC_REGION: c_int = 23;
pub const CALLBACK_MUTEX_ACQUIRE: c_int = 26;
pub const CALLBACK_MUTEX_ACQUIRED: c_int = 27;

pub const THREAD_INITIAL: c_int = 1;
pub const THREAD_WORKER: c_int = 2;

pub const SCOPE_BEGIN: c_int = 1;
pub const SCOPE_END: c_int = 2;

pub const SYNC_REGION_BARRIER: c_int = 1;
pub const SYNC_REGION_BARRIER_IMPLICIT: c_int = 2;
pub const SYNC_REGION_BARRIER_EXPLICIT: c_int = 3;
pub const SYNC_REGION_BARRIER_IMPLEMENTATION: c_int = 4;
pub const SYNC_REGION_TASKWAIT: c_int = 5;
pub const SYNC_REGION_TASKGROUP: c_int = 6;
pub const SYNC_REGION_BARRIER_IMPLICIT_WORKSHARE: c_int = 8;
pub const SYNC_REGION_BARRIER_IMPLICIT_PARALLEL: c_int = 9;
pub const SYNC_REGION_BARRIER_TEAMS: c_int = 10;

pub const WORK_LOOP: c_int = 1;
pub const WORK_SECTIONS: c_int = 2;
pub const WORK_SINGLE_EXECUTOR: c_int = 3;
pub const WORK_SINGLE_OTHER: c_int = 4;
pub const WORK_WORKSHARE: c_int = 5;
pub const WORK_TASKLOOP: c_int = 7;
pub const WORK_LOOP_STATIC: c_int = 10;
pub const WORK_LOOP_OTHER: c_int = 13;

pub const MUTEX_CRITICAL: c_int = 5;
pub const MUTEX_ORDERED: c_int = 7;

pub const PARALLEL_LEAGUE: c_int = 0x40000000;

pub const DEPENDENCE_TYPE_IN: c_int = 1;
pub const DEPENDENCE_TYPE_MUTEXINOUTSET: c_int = 4;
pub const DEPENDENCE_TYPE_SOURCE: c_int = 5;
pub const DEPENDENCE_TYPE_SINK: c_int = 6;
pub const DEPENDENCE_TYPE_INOUTSET: c_int = 7;
pub const DEPENDENCE_TYPE_OUT_ALL_MEMORY: c_int = 34;
pub const DEPENDENCE_TYPE_INOUT_ALL_MEMORY: c_int = 35;

pub const TASK_INITIAL: c_int = 1;
pub const TASK_EXPLICIT: c_int = 4;
pub const TASK_TASKWAIT: c_int = 0x10;
pub const TASK_UNDEFERRED: c_int = 0x08000000;
pub const TASK_FINAL: c_int = 0x20000000;

pub const TASK_COMPLETE: c_int = 1;
pub const TASK_YIELD: c_int = 2;
pub const TASK_CANCEL: c_int = 3;
pub const TASK_DETACH: c_int = 4;
pub const TASK_LATE_FULFILL: c_int = 6;
pub const TASK_SWITCH: c_int = 7;
pub const TASKWAIT_COMPLETE: c_int = 8;
