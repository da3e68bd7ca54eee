//! The callbacks. In each, a `Data` pointer is null or valid for the call.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use laggard_probe::{
    Fork, ThreadRecorder, code_range, ignore_this_thread, is_enabled, registry, with_thread,
};
use laggard_record::{Context, EdgeKind, Kind};

use crate::abi::*;
use crate::site::{caller, site};
use crate::tasks::{self, dependences, sync_region, task_create, task_schedule};

pub(crate) type Code = *const c_void;
pub(crate) type Slot<'a> = Option<&'a Data>;

/// Marks the initial task of a team in a `teams` construct. As a task it has id 0.
const LEAGUE: u64 = 1;
/// Marks the team of libomp's hidden helpers, which run `target nowait` tasks. No fork has this value.
const HELPERS: u64 = u64::MAX;
/// Marks the first thread that used the runtime.
const FIRST_THREAD: u64 = 1;

pub(crate) static SET_CALLBACK: OnceLock<SetCallback> = OnceLock::new();
static SEES_RELEASES: AtomicBool = AtomicBool::new(true);

/// Each event's name and number, and its callback.
pub(crate) fn all() -> [(&'static str, c_int, *const c_void); 14] {
    [
        ("thread", CALLBACK_THREAD_BEGIN, thread_begin as _),
        ("thread", CALLBACK_THREAD_END, thread_end as _),
        ("parallel", CALLBACK_PARALLEL_BEGIN, parallel_begin as _),
        ("parallel", CALLBACK_PARALLEL_END, parallel_end as _),
        ("implicit-task", CALLBACK_IMPLICIT_TASK, implicit_task as _),
        ("worksharing", CALLBACK_WORK, work as _),
        ("barrier", CALLBACK_SYNC_REGION_WAIT, sync_region_wait as _),
        ("dependence", CALLBACK_DEPENDENCES, dependences as _),
        ("task", CALLBACK_TASK_CREATE, task_create as _),
        ("task", CALLBACK_TASK_SCHEDULE, task_schedule as _),
        ("taskgroup", CALLBACK_SYNC_REGION, sync_region as _),
        ("lock", CALLBACK_MUTEX_ACQUIRE, mutex_acquire as _),
        ("lock", CALLBACK_MUTEX_ACQUIRED, mutex_acquired as _),
        ("lock", CALLBACK_MUTEX_RELEASED, mutex_released as _),
    ]
}

#[inline(always)]
pub(crate) fn record(event: impl FnOnce(&mut ThreadRecorder)) {
    if is_enabled() {
        with_thread(event);
    }
}

pub(crate) fn value(slot: Slot) -> u64 {
    slot.map_or(0, |data| data.value)
}

/// A worker gets its ring now, so that setting it up is part of no stretch. The initial thread
/// waits for its first construct: a program that only asks for the thread count leaves no run.
extern "C" fn thread_begin(kind: c_int, thread: Option<&mut Data>) {
    static HAS_FIRST: AtomicBool = AtomicBool::new(false);
    match (kind, thread) {
        (THREAD_WORKER, _) => record(|_| {}),
        (THREAD_INITIAL, Some(thread)) if !HAS_FIRST.swap(true, Relaxed) => {
            thread.value = FIRST_THREAD
        }
        _ => {}
    }
}

/// To report the end of a critical section, libomp reads the state of the first thread that used it,
/// and crashes once that has ended.
extern "C" fn thread_end(thread: Slot) {
    if let Some(set_callback) = SET_CALLBACK.get().filter(|_| value(thread) == FIRST_THREAD) {
        SEES_RELEASES.store(false, Relaxed);
        // SAFETY: this is the runtime's entry point, for which null means no callback.
        unsafe { set_callback(CALLBACK_MUTEX_RELEASED, std::ptr::null()) };
    }
}

extern "C" fn parallel_begin(
    task: Slot,
    _frame: Code,
    parallel: Option<&mut Data>,
    _requested: c_uint,
    flags: c_int,
    code: Code,
) {
    if site(code) == 0 && is_enabled() && flags & PARALLEL_LEAGUE == 0 && is_forking_helpers() {
        parallel.into_iter().for_each(|parallel| parallel.value = HELPERS);
        registry::warn("hidden helpers", || {
            "`target nowait` tasks ran on libomp's hidden helper threads, which are not recorded, so task graphs lack them".into()
        });
        return ignore_this_thread();
    }
    record(|thread| {
        let fork = match site(code) {
            // libomp wraps a parallel region of its own around each team's code.
            0 if code.is_null() && value(task) == LEAGUE => return thread.skip_fork(),
            // libomp loses the address of GCC's `teams`.
            0 if flags & PARALLEL_LEAGUE != 0 => thread.fork(caller()),
            site => thread.fork(site),
        };
        if let Some(parallel) = parallel {
            parallel.value = fork.0;
        }
    });
}

/// Only their first thread forks with none of the program's code beneath it.
#[cold]
fn is_forking_helpers() -> bool {
    static HAS_LOOKED: AtomicU32 = AtomicU32::new(0);
    let mut is_outermost = false;
    record(|thread| is_outermost = !thread.is_in_team() && !thread.is_main());
    let is_in_libc = |address| {
        code_range(libc::getpid as *const () as u64)
            .is_some_and(|(_, libc)| libc.contains(&address))
    };
    // Unwinding is too slow for each region of a program whose sites are all missing.
    is_outermost && HAS_LOOKED.fetch_add(1, Relaxed) < 64 && is_in_libc(caller())
}

extern "C" fn parallel_end(_parallel: Slot, _task: *mut Data, _flags: c_int, _code: Code) {
    record(ThreadRecorder::join);
}

/// The program's initial task has no fork, and is ignored. At an end, the runtime gives neither
/// the team nor its size, so the probe goes by what it kept from the begin.
extern "C" fn implicit_task(
    endpoint: c_int,
    parallel: Slot,
    task: Option<&mut Data>,
    size: c_uint,
    number: c_uint,
    flags: c_int,
) {
    match endpoint {
        SCOPE_BEGIN if value(parallel) == HELPERS => ignore_this_thread(),
        SCOPE_BEGIN if value(parallel) != 0 => {
            if let Some(task) = task.filter(|_| flags & TASK_INITIAL != 0) {
                task.value = LEAGUE;
            }
            record(|thread| thread.enter_team(Fork(value(parallel)), number, size));
        }
        // The initial task ends as number 1 too, but with its own data and flag.
        SCOPE_END if number != 0 && (parallel.is_none() || flags & TASK_INITIAL == 0) => {
            record(ThreadRecorder::leave_team);
        }
        _ => {}
    }
}

extern "C" fn work(
    kind: c_int,
    endpoint: c_int,
    _parallel: Slot,
    _task: *mut Data,
    count: u64,
    code: Code,
) {
    let kind = match kind {
        WORK_LOOP | WORK_LOOP_STATIC..=WORK_LOOP_OTHER => Kind::Loop,
        WORK_SECTIONS | WORK_WORKSHARE => Kind::Sections,
        WORK_SINGLE_EXECUTOR => Kind::Single,
        WORK_TASKLOOP => return tasks::taskloop(endpoint, code),
        // So that every thread gives the barrier after it the same site.
        WORK_SINGLE_OTHER if endpoint == SCOPE_BEGIN => {
            return record(|thread| thread.pass_workshare(site(code)));
        }
        _ => return,
    };
    match endpoint {
        SCOPE_BEGIN => record(|thread| thread.begin_workshare(kind, site(code), count)),
        SCOPE_END => record(ThreadRecorder::end_workshare),
        _ => {}
    }
}

/// A barrier's wait is the whole barrier, but a `taskgroup`'s is only its end.
extern "C" fn sync_region_wait(
    kind: c_int,
    endpoint: c_int,
    parallel: Slot,
    _task: *mut Data,
    code: Code,
) {
    // libomp 14 reports the join as an implicit barrier; later ones have kinds for it.
    let is_join = match kind {
        SYNC_REGION_BARRIER_IMPLICIT => None,
        SYNC_REGION_BARRIER_IMPLICIT_PARALLEL | SYNC_REGION_BARRIER_TEAMS => Some(true),
        SYNC_REGION_BARRIER
        | SYNC_REGION_BARRIER_EXPLICIT
        | SYNC_REGION_BARRIER_IMPLEMENTATION
        | SYNC_REGION_BARRIER_IMPLICIT_WORKSHARE => Some(false),
        SYNC_REGION_TASKWAIT => return tasks::wait(EdgeKind::Taskwait, endpoint, code),
        SYNC_REGION_TASKGROUP => return tasks::wait(EdgeKind::Taskgroup, endpoint, code),
        _ => return,
    };
    match endpoint {
        SCOPE_BEGIN => record(|thread| thread.arrive(barrier_site(thread, is_join, code))),
        // Only a join ends with no team. A worker hears of that at the next fork, which is no
        // time to record: the end of its implicit task follows, and closes the barrier too.
        SCOPE_END => record(|thread| {
            if parallel.is_some() || !thread.is_worker() {
                thread.depart();
            }
        }),
        _ => {}
    }
}

/// Workers get no address at a join. Nobody gets one at the end of a GCC loop, at a barrier that
/// can be cancelled, or after a tail call; such a barrier must still not pass for the join.
#[inline(always)]
fn barrier_site(thread: &ThreadRecorder, is_join: Option<bool>, code: Code) -> u64 {
    // At a join, thread 0 gets the address of the fork.
    let looks_like_join = || code.is_null() || thread.forked_without_site();
    match (site(code), thread.workshare_site()) {
        (0, _) if is_join.unwrap_or_else(looks_like_join) => 0,
        (0, 0) => Context::NOWHERE,
        (0, site) | (site, _) => site,
    }
}

extern "C" fn mutex_acquire(kind: c_int, _hint: c_uint, _how: c_uint, _lock: u64, code: Code) {
    let wait = match kind {
        MUTEX_CRITICAL => Kind::CriticalWait,
        MUTEX_ORDERED => Kind::OrderedWait,
        _ => Kind::LockWait,
    };
    // A thread that leaves a critical section takes the address that libomp had kept for thread 0.
    let address = match site(code) {
        0 if kind == MUTEX_CRITICAL => caller(),
        address => address,
    };
    record(|thread| thread.request_lock(wait, address));
}

extern "C" fn mutex_acquired(_kind: c_int, lock: u64, _code: Code) {
    record(|thread| {
        thread.acquire_lock(lock);
        if !SEES_RELEASES.load(Relaxed) {
            thread.forget_lock();
        }
    });
}

extern "C" fn mutex_released(_kind: c_int, lock: u64, _code: Code) {
    record(|thread| thread.release_lock(lock));
}
