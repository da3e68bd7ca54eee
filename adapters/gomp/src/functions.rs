//! Which of libgomp's functions are wrapped, and what each means. The others are never touched.

use crate::entry::Call;
use crate::{locks, taskloops, tasks, teams, workshares};

/// Where a call says how much work there is to share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    /// A loop's start, end and step, as signed numbers.
    Loop,
    /// Whether a loop counts up, and then its start, end and step, as unsigned numbers.
    UnsignedLoop,
    /// The depth of a nest of loops whose iterations wait for each other, and their lengths.
    Doacross,
    Sections,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A whole parallel region, which may be combined with a worksharing construct.
    Parallel(Option<Work>),
    /// The same, where libgomp reads the first word of the body's data.
    ParallelWithReductions,
    /// Before GCC 4.9: the caller runs its own part of the region between this and the next.
    ParallelStart(Option<Work>),
    ParallelEnd,
    Teams,
    Workshare(Work),
    WorkshareEnd,
    /// The end of a worksharing construct with its barrier, or only a barrier.
    Barrier {
        ends_workshare: bool,
        can_be_cancelled: bool,
    },
    /// The barrier after a worksharing construct's task reductions.
    ReductionBarrier,
    Single,
    SingleWithCopy,
    Cancel,
    Enter(locks::Exclusion),
    Leave(locks::Exclusion),
    Test(locks::Exclusion),
    /// Asks for more of an ordered loop, which waits for its turn if the last iterations did not.
    NextOrdered,
    Task,
    Taskloop {
        is_signed: bool,
    },
    Taskwait,
    TaskwaitForDependences,
    /// `taskwait depend nowait`.
    EmptyTask,
    TaskgroupStart,
    TaskgroupEnd,
    Fulfil,
}

impl Role {
    pub fn of(name: &str) -> Option<Self> {
        use locks::Exclusion::*;
        if let Some(name) = name.strip_prefix("omp_") {
            // Fortran's names end with an underscore.
            return Some(match name.trim_end_matches('_') {
                "set_lock" => Self::Enter(Lock),
                "unset_lock" => Self::Leave(Lock),
                "test_lock" => Self::Test(Lock),
                "set_nest_lock" => Self::Enter(NestableLock),
                "unset_nest_lock" => Self::Leave(NestableLock),
                "test_nest_lock" => Self::Test(NestableLock),
                "fulfill_event" => Self::Fulfil,
                _ => return None,
            });
        }
        let barrier =
            |ends_workshare, can_be_cancelled| Self::Barrier { ends_workshare, can_be_cancelled };
        Some(match name.strip_prefix("GOMP_")? {
            "parallel" => Self::Parallel(None),
            "parallel_sections" => Self::Parallel(Some(Work::Sections)),
            "parallel_reductions" => Self::ParallelWithReductions,
            "parallel_start" => Self::ParallelStart(None),
            "parallel_sections_start" => Self::ParallelStart(Some(Work::Sections)),
            "parallel_end" => Self::ParallelEnd,
            "teams_reg" => Self::Teams,
            "sections_start" | "sections2_start" => Self::Workshare(Work::Sections),
            "loop_end_nowait" | "sections_end_nowait" => Self::WorkshareEnd,
            "loop_end" | "sections_end" => barrier(true, false),
            "loop_end_cancel" | "sections_end_cancel" => barrier(true, true),
            "barrier" => barrier(false, false),
            "barrier_cancel" => barrier(false, true),
            "workshare_task_reduction_unregister" => Self::ReductionBarrier,
            "single_start" => Self::Single,
            "single_copy_start" => Self::SingleWithCopy,
            "cancel" => Self::Cancel,
            "critical_start" => Self::Enter(Critical),
            "critical_end" => Self::Leave(Critical),
            "critical_name_start" => Self::Enter(NamedCritical),
            "critical_name_end" => Self::Leave(NamedCritical),
            "atomic_start" => Self::Enter(Atomic),
            "atomic_end" => Self::Leave(Atomic),
            "ordered_start" => Self::Enter(Ordered),
            "ordered_end" => Self::Leave(Ordered),
            "task" => Self::Task,
            "taskloop" => Self::Taskloop { is_signed: true },
            "taskloop_ull" => Self::Taskloop { is_signed: false },
            "taskwait" => Self::Taskwait,
            "taskwait_depend" => Self::TaskwaitForDependences,
            "taskwait_depend_nowait" => Self::EmptyTask,
            "taskgroup_start" => Self::TaskgroupStart,
            "taskgroup_end" => Self::TaskgroupEnd,
            name => return Self::of_loop(name),
        })
    }

    /// These are `[parallel_]loop[_ull][_ordered|_doacross][_SCHEDULE][_start|_next]`. A word that is
    /// new could mean other arguments, so such a function is left alone.
    fn of_loop(name: &str) -> Option<Self> {
        const WORDS: [&str; 13] = [
            "parallel",
            "loop",
            "ull",
            "ordered",
            "doacross",
            "maybe",
            "nonmonotonic",
            "static",
            "dynamic",
            "guided",
            "runtime",
            "start",
            "next",
        ];
        let has = |wanted| name.split('_').any(|word| word == wanted);
        if !has("loop") || !name.split('_').all(|word| WORDS.contains(&word)) {
            return None;
        }
        let work = match (has("doacross"), has("ull")) {
            (true, _) => Work::Doacross,
            (false, true) => Work::UnsignedLoop,
            (false, false) => Work::Loop,
        };
        match (has("parallel"), has("start")) {
            (true, true) => Some(Self::ParallelStart(Some(work))),
            (true, false) => Some(Self::Parallel(Some(work))),
            (false, true) => Some(Self::Workshare(work)),
            (false, false) => has("ordered").then_some(Self::NextOrdered),
        }
    }

    /// Whether it may have more than six. None has more than eleven.
    #[inline(always)]
    pub fn has_many_arguments(self) -> bool {
        matches!(
            self,
            Self::Parallel(Some(Work::Loop))
                | Self::ParallelStart(Some(Work::Loop))
                | Self::Workshare(Work::Loop | Work::UnsignedLoop | Work::Doacross)
                | Self::Task
                | Self::Taskloop { .. }
        )
    }

    /// Whether tasks recurse through it.
    #[inline(always)]
    pub fn may_run_tasks(self) -> bool {
        use Role::*;
        matches!(self, Task | Taskloop { .. } | Taskwait | TaskwaitForDependences | TaskgroupEnd)
    }

    /// Records a call, and makes it.
    #[inline(always)]
    pub fn handle(self, call: &mut Call) -> usize {
        match self {
            Self::Parallel(work) => teams::parallel(call, work, false),
            Self::ParallelWithReductions => teams::parallel(call, None, true),
            Self::ParallelStart(work) => teams::parallel_start(call, work),
            Self::ParallelEnd => teams::parallel_end(call),
            Self::Teams => teams::teams(call),
            Self::Workshare(work) => workshares::begin(call, work),
            Self::WorkshareEnd => workshares::end(call),
            Self::Barrier { ends_workshare, can_be_cancelled } => {
                workshares::barrier(call, ends_workshare, can_be_cancelled)
            }
            Self::ReductionBarrier => workshares::reduction_barrier(call),
            Self::Single => workshares::single(call),
            Self::SingleWithCopy => workshares::single_with_copy(call),
            Self::Cancel => tasks::cancel(call),
            Self::Enter(exclusion) => locks::enter(call, exclusion),
            Self::Leave(exclusion) => locks::leave(call, exclusion),
            Self::Test(exclusion) => locks::test(call, exclusion),
            Self::NextOrdered => locks::next_ordered(call),
            Self::Task => tasks::task(call),
            Self::Taskloop { is_signed } => taskloops::taskloop(call, is_signed),
            Self::Taskwait => tasks::taskwait(call),
            Self::TaskwaitForDependences => tasks::wait_for_dependences(call),
            Self::EmptyTask => tasks::empty_task(call),
            Self::TaskgroupStart => tasks::taskgroup_start(call),
            Self::TaskgroupEnd => tasks::taskgroup_end(call),
            Self::Fulfil => tasks::fulfil(call),
        }
    }
}
