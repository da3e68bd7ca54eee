//! Why a late thread's stretch was longer than its peer's.

use laggard_record::{Causes, ContextId};

use crate::assembly::Member;

/// Splits `delay_ns` into the wait for locks and the other known parts. `tool_ns` more was Laggard's.
pub(crate) fn split(late: &Member, peer: &Member, delay_ns: u64, tool_ns: u64) -> (u64, Causes) {
    let lock_ns = late.usage.lock_ns.saturating_sub(peer.usage.lock_ns).min(delay_ns);
    // Waits for locks, for tasks and in MPI are known for what they are, whether it slept or spun.
    let own = |member: &Member| {
        let idle_ns = member.arrival.duration_ns.saturating_sub(member.work_ns);
        member.arrival.causes().without_wait(idle_ns + member.usage.lock_ns)
    };
    let mut causes = own(late);
    causes.preempted_ns = causes.preempted_ns.saturating_sub(tool_ns);
    let peer_ns = peer.work_ns.saturating_sub(peer.usage.lock_ns);
    (lock_ns, causes.beyond(own(peer), peer_ns, delay_ns - lock_ns))
}

/// Where the lock that `late` waited longest for was taken: at the hold that ended as that wait did
/// or, if the team took locks at only one place, there.
pub(crate) fn holder(late: &Member, members: &[Member]) -> Option<ContextId> {
    let (from_ns, to_ns) = late.usage.longest_wait?;
    let others = members.iter().filter(|other| other.arrival.thread != late.arrival.thread);
    let holds = others.clone().filter_map(|other| other.usage.held.longest);
    let nearest = holds.clone().min_by_key(|&(_, _, end_ns)| end_ns.abs_diff(to_ns));
    let (context, ..) = nearest?;
    let is_handed_over = nearest.is_some_and(|(_, start_ns, end_ns)| {
        start_ns < to_ns && end_ns.abs_diff(to_ns) <= (to_ns - from_ns) / 4
    });
    let is_only = others.into_iter().all(|other| !other.usage.held.has_others)
        && holds.into_iter().all(|(other, ..)| other == context);
    (is_handed_over || is_only).then_some(context)
}
