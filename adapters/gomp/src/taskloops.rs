//! `taskloop`, whose tasks libgomp creates out of sight.
//!
//! Their number follows from the clauses, so they are all named beforehand. When one runs, the
//! start of its share tells which it is.

use laggard_probe::{Switch, Task, ThreadRecorder};
use laggard_record::EdgeKind;

use crate::entry::Call;
use crate::record;
use crate::tasks::{BODY, COPY, DATA, FLAG_FINAL, Identity, creation_flags, forward_wrapped};
use crate::teams::site_of_body;
use crate::workshares::Range;

const FLAGS: usize = 5;
/// The number of tasks or the grain size, whichever the flags say. 0 is the default number.
const AMOUNT: usize = 6;
const BOUNDS: [usize; 3] = [8, 9, 10];

const FLAG_UP: usize = 1 << 8;
const FLAG_GRAINSIZE: usize = 1 << 9;
const FLAG_IF: usize = 1 << 10;
const FLAG_NOGROUP: usize = 1 << 11;
const FLAG_REDUCTION: usize = 1 << 12;
const FLAG_STRICT: usize = 1 << 14;

/// With more tasks than this for each thread, libgomp runs them all at once on their creator.
const MOST_DEFERRED: u64 = 64;

/// How iterations are shared out: the first `longer` tasks get one more than `each`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Division {
    tasks: u64,
    each: u64,
    longer: u64,
}

impl Division {
    /// `iterations` is not 0.
    fn new(iterations: u64, amount: u64, flags: usize, threads: u64) -> Self {
        let tasks = match (flags & FLAG_GRAINSIZE != 0, amount) {
            (true, grain @ 1..) if flags & FLAG_STRICT != 0 => {
                return Self { tasks: iterations.div_ceil(grain), each: grain, longer: 0 };
            }
            (true, grain) => iterations / grain.max(1),
            (false, 0) => threads,
            (false, tasks) => tasks,
        };
        let tasks = tasks.clamp(1, iterations);
        Self { tasks, each: iterations / tasks, longer: iterations % tasks }
    }

    /// The task whose share starts at an iteration.
    fn task_at(&self, iteration: u64) -> u64 {
        let in_longer = self.longer * self.each.saturating_add(1);
        let task = match iteration.checked_sub(in_longer) {
            Some(past) => self.longer + past / self.each,
            None => iteration / (self.each + 1),
        };
        task.min(self.tasks - 1)
    }
}

/// The tasks of one `taskloop`.
#[derive(Clone, Copy)]
pub(crate) enum Chunks {
    Named {
        first: Task,
        start: usize,
        counts_up: bool,
        stride: u64,
        division: Division,
    },
    /// There may be millions, and their creator runs them, so each is named as it starts.
    Undeferred {
        site: u64,
        flags: u32,
    },
}

impl Chunks {
    /// The task whose share starts at this value of the loop's variable.
    pub fn task_at(&self, value: usize, thread: &mut ThreadRecorder) -> Task {
        match *self {
            Self::Named { first, start, counts_up, stride, division } => {
                let distance =
                    if counts_up { value.wrapping_sub(start) } else { start.wrapping_sub(value) };
                first.nth(division.task_at(distance as u64 / stride))
            }
            Self::Undeferred { site, flags } => thread.create_looped_tasks(site, flags, 1),
        }
    }
}

#[inline(never)]
pub(crate) fn taskloop(call: &mut Call, is_signed: bool) -> usize {
    let (flags, bounds @ [start, _, step]) =
        (call.argument(FLAGS), BOUNDS.map(|at| call.argument(at)));
    let has = |flag| flags & flag != 0;
    let counts_up = if is_signed { step as isize > 0 } else { has(FLAG_UP) };
    let Range { iterations, stride } =
        if is_signed { Range::signed(bounds) } else { Range::unsigned(counts_up, bounds) };
    if iterations == 0 {
        return call.forward();
    }
    let threads = call.runtime().team_size().into();
    let division = Division::new(iterations, call.argument(AMOUNT) as u64, flags, threads);
    let is_many = division.tasks > MOST_DEFERRED * threads;
    let is_deferred = has(FLAG_IF) && !is_many;
    let (site, is_group) = (site_of_body(call.argument(BODY)), !has(FLAG_NOGROUP));

    let chunks = record(|thread| {
        let flags = creation_flags(has(FLAG_IF), has(FLAG_FINAL));
        if is_group {
            thread.begin_taskgroup();
        }
        if !is_deferred {
            return Chunks::Undeferred { site, flags };
        }
        let first = thread.create_looped_tasks(site, flags, division.tasks);
        if is_group {
            thread.begin_taskwait(site);
        }
        Chunks::Named { first, start, counts_up, stride, division }
    });
    let Some(chunks) = chunks else { return call.forward() };
    let result = if is_many && call.argument(COPY) != 0 {
        forward_as_one_task(call, chunks)
    } else {
        // SAFETY: this is `GOMP_taskloop`, which reads only the data's third word, and that only
        // with this flag.
        unsafe {
            let third = (call.argument(DATA) as *const usize).wrapping_add(2);
            let reductions = if has(FLAG_REDUCTION) { third.read() } else { 0 };
            forward_wrapped(call, Identity::Taskloop(chunks), [0, 0, reductions])
        }
    };
    if is_group {
        record(|thread| {
            if !is_deferred {
                thread.begin_taskwait(site);
            }
            thread.end_taskwait(EdgeKind::Taskgroup);
        });
    }
    result
}

/// libgomp first makes all these tasks' copies, on the stack, where a header for each may not fit.
fn forward_as_one_task(call: &Call, chunks: Chunks) -> usize {
    let started = record(|thread| {
        let task = chunks.task_at(0, thread);
        thread.start_task(task)
    });
    let result = call.forward();
    if let Some(started) = started {
        record(|thread| thread.finish_task(started, Switch::Finished));
    }
    result
}
