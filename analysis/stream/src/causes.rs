//! Why a late thread's stretch was longer than its peer's.

use laggard_blame::Spent;
use laggard_record::{ContextId, Origin};

use crate::assembly::Member;

/// `tool_ns` of it was Laggard's.
pub(crate) fn spent_by(member: &Member, tool_ns: u64) -> Spent {
    let (work_ns, lock_ns, io_ns) =
        (member.work_ns, member.usage.waits().lock_ns, member.usage.waits().io.ns);
    // Waits for locks, tasks, files and MPI are known for what they are, whether it slept or spun.
    let idle_ns = member.arrival.duration_ns.saturating_sub(work_ns);
    let mut causes = member.arrival.causes().without_wait(idle_ns + lock_ns + io_ns);
    causes.preempted_ns = causes.preempted_ns.saturating_sub(tool_ns);
    Spent { work_ns, lock_ns, io_ns, causes }
}

/// Adds the known parts of a delay to an origin, before that takes it as its worst. `file` is the one
/// that took longest.
pub(crate) fn book(delay: Spent, file: Option<ContextId>, origin: &mut Origin) {
    let Spent { work_ns: delay_ns, lock_ns, io_ns, causes } = delay;
    origin.lock_ns += lock_ns;
    origin.add_causes(causes);
    if io_ns > 0 {
        *origin.io_ns.get_or_insert(0) += io_ns;
        if origin.file.is_none() || (io_ns > delay_ns / 2 && delay_ns > origin.worst_ns) {
            origin.file = file.or(origin.file);
        }
    }
}

/// Where the lock that `late` waited longest for was taken: at the hold that ended as that wait did
/// or, if the team took locks at only one place, there.
pub(crate) fn holder(late: &Member, members: &[Member]) -> Option<ContextId> {
    let (from_ns, to_ns) = late.usage.waits().longest_wait?;
    let others = members.iter().filter(|other| other.arrival.thread != late.arrival.thread);
    let holds = others.clone().filter_map(|other| other.usage.waits().held.longest);
    let nearest = holds.clone().min_by_key(|&(_, _, end_ns)| end_ns.abs_diff(to_ns));
    let (context, ..) = nearest?;
    let is_handed_over = nearest.is_some_and(|(_, start_ns, end_ns)| {
        start_ns < to_ns && end_ns.abs_diff(to_ns) <= (to_ns - from_ns) / 4
    });
    let is_only = others.into_iter().all(|other| !other.usage.waits().held.has_others)
        && holds.into_iter().all(|(other, ..)| other == context);
    (is_handed_over || is_only).then_some(context)
}
