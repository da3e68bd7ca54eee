//! Solves closed slices in time order: their step, their lateness, and whom to charge.

use std::collections::BTreeMap;

use laggard_blame::{Blame, Late, Peer, scale};
use laggard_record::{
    Attribute, ContextId, Frontier, Kind, MOST_ESTIMATED_NS, SliceMember, TimelineId,
    long_stretch_ns,
};
use rustc_hash::FxHashMap;

use crate::activity::Activities;
use crate::assembly::{Attributes, Member, Slice};
use crate::causes;
use crate::debt::{Debt, OriginKey, Source};
use crate::lamport::Lamport;
use crate::ledger::{Charged, Ledger, Solved, add_delay};
use crate::tasks::Verdict;
use crate::tree::Tree;

/// The delay of the nested teams that a thread has forked since it last met its own team.
struct Carried {
    level: u32,
    since_ns: u64,
    debt: Debt,
}

#[derive(Default)]
pub(crate) struct Solver {
    pub activities: Activities,
    pub ledger: Ledger,
    /// The delay of the last slice's latest member, by where it came from.
    pub last_debt: Debt,
    pub lamport: Lamport,
    carried: FxHashMap<TimelineId, Vec<Carried>>,
    retired: Vec<(u64, TimelineId)>,
    // The rest is scratch space for one slice.
    pub blame: Blame,
    pub peers: Vec<Peer>,
    inherited: Vec<Debt>,
    pub rows: Vec<SliceMember>,
}

impl Solver {
    /// Returns the slice's members, or `None` if records are missing and nobody can be judged.
    /// `tasks` is what its task graph has explained.
    pub fn solve(
        &mut self,
        slice: &Slice,
        tasks: Option<&Verdict>,
        tree: &Tree,
    ) -> Option<&[SliceMember]> {
        let members = &slice.members;
        let primary = members.first().filter(|member| member.arrival.thread == 0)?.arrival;
        if !slice.is_whole() {
            // It takes no step: when a broken slice closes depends on batching.
            let barrier = self.ledger.barrier(primary.context);
            match slice.awaits_members() {
                true => *barrier.skipped.get_or_insert(0) += 1,
                false => barrier.unknown += 1,
            }
            return None;
        }
        let step = self.lamport.step(members.iter().map(|member| &member.arrival));
        Some(self.solve_whole(slice, step, tasks, tree))
    }

    /// The same for a whole slice, whose step is known.
    pub fn solve_whole(
        &mut self,
        slice: &Slice,
        step: u64,
        tasks: Option<&Verdict>,
        tree: &Tree,
    ) -> &[SliceMember] {
        let (members, primary) = (&slice.members, slice.members[0].arrival);
        let extent_ns = self.measure(members, step);
        let weight = weight(slice.stands_for(), extent_ns, primary.team_size);
        self.activities.advance(Frontier::at_ns(slice.released_ns.unwrap_or(0)));
        self.inherited.clear();
        for member in members {
            let debt = self.take_carried(member);
            self.inherited.push(debt);
        }
        self.blame.judge(&self.peers);
        let wait_ns: u64 = self.rows.iter().map(|row| row.wait_ns).sum();

        let mut charged = Charged::default();
        if let Some(tasks) = tasks {
            charged.origins_ns = tasks.wait_ns;
            self.leave_out(tasks, members, wait_ns);
        }
        let mut largest = (0, Debt::default());
        for at in 0..self.blame.late.len() {
            let late = self.blame.late[at];
            let (own_ns, debt) = self.explain(late, members, (step, weight), tree);
            let cost_ns = late.wait_ns / members.len() as u64;
            self.ledger.charge(&debt, late.wait_ns * weight, cost_ns * weight, &mut charged);
            largest = (largest.0.max(own_ns), debt);
        }
        tasks.inspect(|tasks| largest.1.inherit(&tasks.debt, tasks.debt.total_ns()));
        if primary.level > 1 {
            self.carry(primary.timeline, primary.level, primary.start_ns, &largest.1);
        }

        self.last_debt = largest.1;

        let (team_size, usual_ns) = (primary.team_size, members[self.blame.baseline].work_ns);
        Solved { team_size, usual_ns, wait_ns, largest_delay_ns: largest.0, charged, weight }
            .add_to(self.ledger.barrier(primary.context));
        &self.rows
    }

    /// Which tasks a thread runs is the scheduler's choice. So a thread is late only by what late
    /// tasks do not explain, and as far as its own code ran long.
    fn leave_out(&mut self, tasks: &Verdict, members: &[Member], wait_ns: u64) {
        let own_ns = |member: &Member| {
            let tasks_ns = tasks.tasks_ns.get(&member.arrival.timeline);
            member.work_ns.saturating_sub(tasks_ns.copied().unwrap_or(0))
        };
        let usual_ns = own_ns(&members[self.blame.baseline]);
        let mut left_ns = wait_ns.saturating_sub(tasks.wait_ns);
        for late in self.blame.late.iter_mut().rev() {
            let excess_ns = own_ns(&members[late.peer]).saturating_sub(usual_ns);
            let delay_ns = late.delay_ns.saturating_sub(tasks.debt.total_ns()).min(excess_ns);
            late.wait_ns = scale(late.wait_ns, delay_ns, late.delay_ns).min(left_ns);
            (late.delay_ns, left_ns) = (delay_ns, left_ns - late.wait_ns);
        }
        self.blame.late.sort_unstable_by_key(|late| (late.delay_ns, late.peer));
    }

    /// Fills `rows` and `peers`. Returns the time from the first start to the last finish.
    fn measure(&mut self, members: &[Member], step: u64) -> u64 {
        let first_start_ns = members.iter().map(|m| m.arrival.start_ns).min().unwrap_or(0);
        let first_ns = members.iter().map(|member| member.finish_ns).min().unwrap_or(0);
        let last_ns = members.iter().map(|member| member.finish_ns).max().unwrap_or(0);
        self.peers.clear();
        self.rows.clear();
        for Member { arrival, finish_ns, work_ns, .. } in members {
            let lateness_ns = finish_ns - first_ns;
            self.peers.push(Peer { start_ns: arrival.start_ns, work_ns: *work_ns });
            self.rows.push(SliceMember {
                step,
                team: arrival.team,
                context: members[0].arrival.context,
                timeline: arrival.timeline,
                thread: arrival.thread,
                start_ns: arrival.start_ns,
                work_ns: *work_ns,
                wait_ns: last_ns.saturating_sub(arrival.start_ns + work_ns),
                lateness_ns,
                differential_ns: lateness_ns.saturating_sub(arrival.start_ns - first_start_ns),
            });
        }
        last_ns - first_start_ns
    }

    /// Splits a delay into Laggard's part, what nested teams passed on, and the thread's own, each
    /// beyond what the baseline had. Books the own part, and returns it with the whole debt.
    fn explain(
        &mut self,
        late: Late,
        members: &[Member],
        (step, weight): (u64, u64),
        tree: &Tree,
    ) -> (u64, Debt) {
        let (member, baseline) = (&members[late.peer], &members[self.blame.baseline]);
        let tool = |member: &Member| {
            let Member { arrival, finish_ns, usage, .. } = member;
            self.activities.busy_ns(arrival.cpu, arrival.start_ns, *finish_ns).max(usage.stall_ns)
        };
        let tool_ns = tool(member).saturating_sub(tool(baseline)).min(late.delay_ns);
        let inherited = &self.inherited[late.peer];
        let inherited_ns = (inherited.total_ns())
            .saturating_sub(self.inherited[self.blame.baseline].total_ns())
            .min(late.delay_ns - tool_ns);
        let own_ns = late.delay_ns - tool_ns - inherited_ns;

        let mut debt = Debt::default();
        debt.add(Source::Tool, tool_ns);
        debt.inherit(inherited, inherited_ns);
        if own_ns == 0 {
            return (0, debt);
        }
        let primary = &members[0];
        let (region, workshare) = locate_loss(member, baseline, tree);
        let key = OriginKey {
            context: primary.arrival.context,
            outer_thread: primary.arrival.outer_thread,
            thread: member.arrival.thread,
            region,
            workshare,
        };
        debt.add(Source::Origin(key), own_ns);
        let origin = self.ledger.origin(key);
        *origin.tool_ns.get_or_insert(0) += tool_ns * weight;
        let (late, peer) = (causes::spent_by(member, tool_ns), causes::spent_by(baseline, 0));
        let file = member.usage.waits().io.file();
        let delay = late.beyond(peer, own_ns);
        causes::book(delay.times(weight), file, origin);
        let lock_ns = delay.lock_ns;
        if lock_ns > own_ns / 2 && (own_ns > origin.worst_ns || origin.holder.is_none()) {
            origin.holder = causes::holder(member, members).or(origin.holder);
        }
        add_delay(origin, own_ns, weight);
        if own_ns > origin.worst_ns {
            origin.worst_ns = own_ns;
            origin.worst_start_ns = member.arrival.start_ns;
            origin.worst_step = step;
            origin.worst_attributes =
                describe_attributes([primary, member].map(|it| it.attributes.as_ref()));
        }
        (own_ns, debt)
    }

    fn carry(&mut self, timeline: TimelineId, level: u32, since_ns: u64, debt: &Debt) {
        let carried = self.carried.entry(timeline).or_default();
        match carried.iter_mut().find(|known| known.level == level) {
            Some(known) => known.debt.inherit(debt, debt.total_ns()),
            None => carried.push(Carried { level, since_ns, debt: debt.clone() }),
        }
    }

    /// The debt of the teams that were nested in a member's stretch.
    fn take_carried(&mut self, member: &Member) -> Debt {
        let mut debt = Debt::default();
        let Some(carried) = self.carried.get_mut(&member.arrival.timeline) else { return debt };
        for inner in carried.extract_if(.., |inner| inner.level > member.arrival.level) {
            if inner.since_ns >= member.arrival.start_ns {
                debt.inherit(&inner.debt, inner.debt.total_ns());
            }
        }
        if carried.is_empty() {
            self.carried.remove(&member.arrival.timeline);
        }
        debt
    }

    /// Whether some thread carries the delay of a nested team.
    pub fn has_carried(&self) -> bool {
        !self.carried.is_empty()
    }

    pub fn retire(&mut self, timeline: TimelineId, time_ns: u64) {
        self.retired.push((time_ns, timeline));
    }

    /// Lets go of what no later slice can need.
    pub fn forget(&mut self, frontier: Frontier) {
        for (_, timeline) in self.retired.extract_if(.., |(at_ns, _)| frontier.has_passed(*at_ns)) {
            self.lamport.forget(timeline);
            self.carried.remove(&timeline);
        }
        self.activities.advance(frontier);
    }
}

/// How many times a slice counts. A long one would have been recorded anyway, so it stands for no others.
#[inline(always)]
pub(crate) fn weight(stands_for: Option<u64>, extent_ns: u64, team_size: u32) -> u64 {
    match stands_for {
        Some(weight @ 2..) if extent_ns < long_stretch_ns(team_size) => {
            if weight.saturating_mul(extent_ns) <= MOST_ESTIMATED_NS {
                weight
            } else {
                MOST_ESTIMATED_NS / extent_ns + 1
            }
        }
        _ => 1,
    }
}

/// The region in which `late` lost most time against `baseline`, and the worksharing construct in
/// which it lost at least half.
fn locate_loss(
    late: &Member,
    baseline: &Member,
    tree: &Tree,
) -> (Option<ContextId>, Option<ContextId>) {
    if late.usage.partial || baseline.usage.partial {
        return (None, None);
    }
    let worst = |wanted: fn(Kind) -> bool| {
        (late.usage.parts())
            .filter(|(context, _)| wanted(tree.node(*context).kind))
            .map(|(context, time_ns)| {
                (time_ns.saturating_sub(baseline.usage.time_in(context)), context)
            })
            .max()
    };
    let outside_regions = |member: &Member| {
        let regions = member.usage.parts().filter(|(id, _)| tree.node(*id).kind == Kind::Region);
        member.work_ns.saturating_sub(regions.map(|(_, time_ns)| time_ns).sum())
    };
    let lost_outside_ns = outside_regions(late).saturating_sub(outside_regions(baseline));
    let region = match worst(|kind| kind == Kind::Region) {
        Some((lost_ns, region)) if lost_ns > lost_outside_ns => Some(region),
        _ => tree.node(late.arrival.context).team_region,
    };
    let lost_ns = late.work_ns.saturating_sub(baseline.work_ns);
    let workshare = worst(Kind::is_workshare).filter(|(part_ns, _)| part_ns * 2 >= lost_ns);
    (region, workshare.map(|(_, context)| context))
}

/// Threads' attributes, each on top of those before, as of the thread that forked it.
pub(crate) fn describe_attributes<const N: usize>(
    threads: [Option<&Attributes>; N],
) -> Option<String> {
    let all = threads.into_iter().flatten().map(|attributes| attributes.iter());
    let latest: BTreeMap<&str, &Attribute> = all.flatten().map(|set| (&*set.key, set)).collect();
    let pairs: Vec<String> = (latest.iter())
        .map(|(key, set)| match (set.int_value, set.double_value, &set.string_value) {
            (Some(value), ..) => format!("{key}={value}"),
            (_, Some(value), _) => format!("{key}={value:?}"),
            (.., value) => format!("{key}={}", value.as_deref().unwrap_or_default()),
        })
        .collect();
    (!pairs.is_empty()).then(|| pairs.join(", "))
}
