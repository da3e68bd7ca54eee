//! One task graph: its tasks, its threads, and the begin and end of executions.

use laggard_blame::thresholds::PASSING_PART;
use laggard_record::{ContextId, Execution, TaskGraph, TaskId, TeamId, TimelineId};
use rustc_hash::FxHashMap;

use super::dependences::Dependences;
use super::gate::Path;
use super::judge::{Court, Ended, Verdict, Window};
use super::lanes::Interval;
use super::mail::Mail;
use super::meetings::Meetings;
use super::peers::Role;
use super::seats::{Seats, State};
use super::task::{Effort, Life, Run, Task, is_own, own_id};
use super::thinned::Thinned;
use super::totals::Sums;
use crate::assembly::Member;

#[derive(Default)]
pub(super) struct Graph {
    /// `None` for the adapter interface, where only tasks are work.
    pub team: Option<TeamId>,
    pub has_lost: bool,
    /// Set once its threads record no more events.
    pub thinned: Option<Thinned>,
    /// Whether it has passed a limit, so that what looks like misuse need not be.
    pub is_over_limit: bool,
    /// Whether tasks may have been discarded before they began.
    pub is_cancelled: bool,
    /// Those that have been created and are not complete.
    pub tasks: FxHashMap<u64, Box<Task>>,
    pub seats: Seats,
    pub dependences: Dependences,
    pub mail: Mail,
    /// Its context and the counts of misuse.
    pub row: TaskGraph,
    /// From its first task.
    pub number: Option<u64>,
    window: Window,
    longest: Path,
    period_ns: Option<(u64, u64)>,
    /// For declared tasks, whose graph outlasts barriers.
    meetings: Meetings,
}

impl Graph {
    pub fn new(team: Option<TeamId>, has_lost: bool) -> Self {
        Self { team, has_lost, ..Self::default() }
    }

    pub fn is_alone(&self) -> bool {
        self.seats.size == 1
    }

    pub fn now_ns(&self) -> u64 {
        self.seats.meter.time_ns
    }

    fn lacks_edges(&self) -> bool {
        self.is_over_limit || self.row.unknown_tasks + self.row.unmatched_receives > 0
    }

    /// Call for each task that is created or found.
    pub fn note_site(&mut self, site: ContextId, court: &mut Court) {
        if self.number.is_none() {
            self.number = Some(court.totals.new_graph());
            self.row.context = court.tree.node(site).team;
        }
    }

    /// Books a thread's time since its last event to the task that it was in.
    pub fn tick(&mut self, timeline: TimelineId, known: Option<Box<Interval>>) {
        let meter = self.seats.meter;
        let seat = self.seats.seat(timeline);
        let passed = meter.since(std::mem::replace(&mut seat.reading, meter));
        let Some(life) = self.tasks.get_mut(&seat.running).and_then(|task| task.life.as_mut())
        else {
            return;
        };
        (life.run.timeline, life.run.thread) = (timeline, seat.thread);
        if life.waiting.is_none() && (self.team.is_some() || !is_own(seat.running)) {
            if !is_own(seat.running) {
                let waited_ns = known.as_ref().map_or(0, |known| known.waited_ns);
                seat.tasks_ns += passed.time_ns.saturating_sub(waited_ns);
            }
            life.run.effort.add(Effort::of(passed, known));
            life.run.end_ns = meter.time_ns;
        }
    }

    /// Puts a thread in a task's code, or in none with 0, and finds whether it works there.
    pub fn occupy(&mut self, timeline: TimelineId, id: u64) {
        let seat = self.seats.seat(timeline);
        let left = std::mem::replace(&mut seat.running, id);
        seat.is_spare |= self.team.is_none() && id != 0 && !is_own(id);
        let (is_spare, is_at_barrier) = (seat.is_spare, seat.is_at_barrier);
        if left != id
            && let Some(life) = self.life(left)
        {
            life.on = None;
        }
        let is_waiting = self.life(id).is_some_and(|life| {
            life.on = Some(timeline);
            life.waiting.is_some()
        });
        let state = match id {
            _ if is_at_barrier && (is_waiting || is_own(id)) => State::Away,
            _ if is_waiting || (is_own(id) && is_spare) => State::Idle,
            _ if self.team.is_none() && (is_own(id) || id == 0) => State::Away,
            _ => State::Busy,
        };
        self.seats.set(timeline, state);
    }

    pub fn life(&mut self, id: u64) -> Option<&mut Life> {
        self.tasks.get_mut(&id)?.life.as_deref_mut()
    }

    /// Ends a task's execution, if it has begun, and begins one that comes after its inbox.
    pub fn begin_run(
        &mut self,
        id: u64,
        timeline: TimelineId,
        follows: ContextId,
        court: &mut Court,
    ) {
        let Some(mut task) = self.tasks.remove(&id) else { return };
        let (now_ns, seat) = (self.now_ns(), *self.seats.seat(timeline));
        task.take_inputs();
        let mut inbox = std::mem::take(&mut task.inbox);
        let latest = inbox.edges.iter().max_by_key(|edge| edge.sent_ns);
        let (mut ready_ns, mut after) = latest.map_or((now_ns, None), |it| (it.sent_ns, it.source));
        let mut last = seat.last;
        if let Some(life) = &task.life {
            let before = life.run.stamp(now_ns);
            inbox.step = inbox.step.max(before.step);
            inbox.path.keep_longer(&before.path);
            last = last.max(life.run.id.map(|id| (life.run.end_ns, id)));
            ready_ns = ready_ns.max(life.run.end_ns);
            self.end_run(id, &mut task, false, court);
        }
        if let Some((_, execution)) = last.filter(|&(end_ns, _)| end_ns >= ready_ns) {
            after = Some(execution);
        }
        self.meetings.follow(timeline, &mut inbox.path);
        inbox.path.turn_to(task.context);
        let is_work = self.team.is_some() || !is_own(id);
        task.life.get_or_insert_default().run = Run {
            id: is_work.then(|| court.totals.new_execution()),
            step: inbox.step + u64::from(!inbox.edges.is_empty()),
            path: inbox.path,
            edges: inbox.edges,
            follows,
            after,
            start_ns: now_ns,
            queued_ns: now_ns.saturating_sub(ready_ns),
            end_ns: now_ns,
            timeline,
            thread: seat.thread,
            ..Run::default()
        };
        self.tasks.insert(id, task);
    }

    /// Hands a task's execution to the judge.
    pub fn end_run(&mut self, id: u64, task: &mut Task, is_last: bool, court: &mut Court) {
        let Some(life) = &mut task.life else { return };
        let (mut run, part) = (std::mem::take(&mut life.run), life.part);
        life.part += 1;
        // A thread that only waited for no tasks is no part of the graph.
        let is_shown = !life.is_divider && (life.has_created || !is_own(id));
        let (Some(execution), Some(graph), true) = (run.id, self.number, is_shown) else { return };
        if let Some(mut sent) = run.sent.take() {
            sent.2.add(run.effort);
            run.effort = sent.2;
        }
        let Run { step, start_ns, end_ns, timeline, thread, queued_ns, .. } = run;
        let work_ns = run.effort.unlocked_ns();
        if self.team.is_none() {
            self.meetings.reach(timeline, run.path.longer_by(work_ns));
        }
        if run.path.total_ns + work_ns > self.longest.total_ns {
            self.longest = run.path.longer_by(work_ns);
        }
        self.cover(start_ns, end_ns);
        self.row.steps = self.row.steps.max(step);
        self.row.work_ns += work_ns;
        if let Some(seat) = self.seats.seats.get_mut(&timeline) {
            seat.last = seat.last.max(Some((end_ns, execution)));
            seat.has_created |= is_own(id);
        }
        let explicit = |id| TaskId::new(id).filter(|_| !is_own(id));
        let row = Execution {
            execution,
            graph,
            step: Some(step).filter(|_| !self.has_lost && !self.lacks_edges()),
            task: explicit(id),
            part,
            parent: explicit(task.parent),
            ordinal: task.ordinal,
            context: task.context,
            team: self.team,
            timeline,
            thread,
            start_ns,
            duration_ns: end_ns.saturating_sub(start_ns),
            work_ns,
            queued_ns,
            lateness_ns: 0,
        };
        let role = match () {
            _ if is_own(id) => Role::Own,
            _ if life.has_created => Role::Creator,
            _ if part == 0 && is_last => Role::Whole,
            _ => Role::Part,
        };
        let Run { edges, follows, after, effort, .. } = run;
        if self.window.push(Ended { row, step, role, follows, after, effort, edges }) {
            self.window.judge(self.row.context, self.seats.most, court);
        }
    }

    fn cover(&mut self, start_ns: u64, end_ns: u64) {
        let (first_ns, last_ns) = self.period_ns.unwrap_or((start_ns, end_ns));
        self.period_ns = Some((first_ns.min(start_ns), last_ns.max(end_ns)));
    }

    /// Counts the own code of a member that created no task. It has no execution, but it keeps its
    /// thread as busy as any.
    pub fn add_bystander(&mut self, member: &Member) {
        let Member { arrival, usage, .. } = member;
        let seat = self.seats.seats.get(&arrival.timeline).copied().unwrap_or_default();
        if self.number.is_none() || seat.has_created {
            return;
        }
        let others_ns = seat.tasks_ns + usage.stall_ns + crate::causes::spent_by(member, 0).lock_ns;
        let work_ns = member.work_ns.saturating_sub(others_ns).min(arrival.duration_ns);
        if work_ns <= PASSING_PART.of(self.longest.total_ns) {
            return;
        }
        let mut path = Path::default();
        path.turn_to(self.row.context);
        self.longest.keep_longer(&path.longer_by(work_ns));
        self.cover(arrival.start_ns, arrival.start_ns + arrival.duration_ns);
        self.row.work_ns += work_ns;
    }

    /// A thread of the declared graph reaches a team's barrier.
    pub fn stand_aside(&mut self, timeline: TimelineId, time_ns: u64) {
        let Some(seat) = self.seats.seats.get_mut(&timeline) else { return };
        seat.is_at_barrier = true;
        let running = seat.running;
        self.seats.advance(time_ns);
        self.occupy(timeline, running);
    }

    /// These threads have met at a barrier.
    pub fn meet(&mut self, members: &[TimelineId]) {
        self.meetings.meet(members, |member| self.seats.seats.contains_key(&member));
    }

    pub fn unseat(&mut self, timeline: TimelineId) {
        self.seats.remove(timeline);
        self.meetings.forget(timeline);
    }

    /// A member of a team of this size reaches the barrier that ends the graph.
    pub fn arrive(&mut self, timeline: TimelineId, time_ns: u64, size: u32, court: &mut Court) {
        self.seats.advance(time_ns);
        self.seats.size = size;
        self.end_own_code(timeline, court);
        self.seats.seat(timeline).is_spare = true;
        self.occupy(timeline, own_id(timeline));
    }

    pub fn end_own_code(&mut self, timeline: TimelineId, court: &mut Court) {
        self.tick(timeline, None);
        if let Some(mut task) = self.tasks.remove(&own_id(timeline)) {
            self.end_run(own_id(timeline), &mut task, true, court);
        }
    }

    /// A thread has lost events, so what it was running may have stopped at any time.
    pub fn lose(&mut self, timeline: TimelineId, time_ns: u64) {
        self.has_lost = true;
        let Some(running) = self.seats.seats.get(&timeline).map(|seat| seat.running) else {
            return;
        };
        self.seats.advance(time_ns);
        if let Some(life) = self.life(running) {
            (life.run.id, life.waiting) = (None, None);
        }
        self.occupy(timeline, 0);
    }

    /// From now on its tasks are only counted, and so are those that have not ended.
    pub fn thin(&mut self, site: ContextId, court: &mut Court) {
        self.note_site(site, court);
        self.window.judge(self.row.context, self.seats.most, court);
        let is_uncounted = |task: &Task| {
            task.life.as_ref().map_or(!task.is_detached, |life| life.part == 0 && !life.is_divider)
        };
        for (_, task) in self.tasks.drain().filter(|(id, task)| !is_own(*id) && is_uncounted(task))
        {
            court.totals.count_unseen(task.context, self.row.context, 1);
        }
        self.thinned.get_or_insert_default().since_ns = self.now_ns();
    }

    /// Ends a thinned graph with its slice.
    pub fn close_thinned(self, members: &[Member], court: &mut Court) -> Option<Verdict> {
        self.add_to(&mut court.totals.sums);
        let tasks_ns = |it: &Member| {
            self.seats.seats.get(&it.arrival.timeline).map_or(0, |seat| seat.tasks_ns)
        };
        let mut verdict = self.thinned.as_ref()?.judge(self.row.context, members, tasks_ns, court);
        verdict.debt.inherit(&self.window.verdict.debt, self.window.verdict.debt.total_ns());
        verdict.wait_ns += self.window.verdict.wait_ns;
        Some(verdict)
    }

    /// Ends the graph, at a time or with its last event. Returns nothing if it had no tasks.
    pub fn close(mut self, time_ns: Option<u64>, court: &mut Court) -> Option<Verdict> {
        self.row.unmatched_sends = self.mail.unreceived();
        let has_misuse = self.row.unmatched_sends + self.row.unmatched_receives > 0;
        if self.number.is_none() && !has_misuse {
            return None;
        }
        self.seats.advance(time_ns.unwrap_or(0));
        let mut timelines: Vec<TimelineId> = self.seats.seats.keys().copied().collect();
        timelines.sort_unstable();
        timelines.into_iter().for_each(|timeline| self.end_own_code(timeline, court));
        self.window.judge(self.row.context, self.seats.most, court);
        let is_unfinished = |task: &Task| !self.is_cancelled || task.life.is_some();
        self.row.unfinished_tasks =
            self.tasks.values().filter(|it| is_unfinished(it)).count() as u64;
        self.add_to(&mut court.totals.sums);
        let tasks_ns = self.seats.seats.iter().map(|(timeline, it)| (*timeline, it.tasks_ns));
        Some(Verdict { tasks_ns: tasks_ns.collect(), ..self.window.verdict })
    }

    pub fn add_to(&self, sums: &mut Sums) {
        let mut row = TaskGraph { threads: self.seats.most, ..self.row.clone() };
        if self.has_lost {
            let TaskGraph { context, threads, .. } = row;
            let unknown = self.number.is_some().into();
            return sums.add_graph(&TaskGraph {
                context,
                threads,
                unknown,
                ..TaskGraph::default()
            });
        }
        if self.thinned.is_some() {
            let (context, threads) = (row.context, row.threads.max(self.seats.size));
            return sums.add_graph(&TaskGraph {
                context,
                threads,
                thinned: Some(1),
                ..TaskGraph::default()
            });
        }
        if self.is_over_limit {
            (row.unknown_tasks, row.unmatched_receives, row.unmatched_sends) = (0, 0, 0);
        }
        row.graphs = self.number.is_some().into();
        row.approximate = row.graphs.min((self.lacks_edges() || row.unfinished_tasks > 0).into());
        row.critical_ns = self.longest.total_ns;
        row.elapsed_ns = self.period_ns.map_or(0, |(first_ns, last_ns)| last_ns - first_ns);
        row.idle_ns = self.seats.idle_ns;
        sums.add_graph(&row);
        for (site, work_ns) in self.longest.sites().into_iter().filter(|site| site.1 > 0) {
            sums.site(site, row.context).critical_ns += work_ns;
        }
    }
}
