//! What each event does to its graph.
//!
//! Any event may come at any time: others may have been lost, and the adapter interface misused.

use laggard_record::{Action, ContextId, Creation, Edge, EdgeKind, TimelineId, Use};

use super::gate::{Shared, Stamp};
use super::graph::Graph;
use super::judge::Court;
use super::lanes::Act;
use super::task::{Effort, Run, Task, is_own, own_id};

/// The tasks of one graph that can be followed from their creation. More are found when they begin.
const MAX_PENDING: usize = 65_536;
const MAX_TASKS: usize = MAX_PENDING + 8192;
/// What one task can depend on, and the groups that it can be in at once.
const MAX_GATES: usize = 4096;

impl Graph {
    pub fn apply(&mut self, timeline: TimelineId, time_ns: u64, mut act: Act, court: &mut Court) {
        let or_own = |id| if id == 0 { own_id(timeline) } else { id };
        let id = or_own(act.task);
        // Other threads take a moment to hear of it.
        if self.thinned.is_some() {
            if act.action == Action::Create {
                court.totals.count_unseen(act.context, self.row.context, 1);
            }
            return;
        }
        self.seats.advance(time_ns);
        self.seats.seat(timeline).thread = act.thread;
        self.tick(timeline, act.interval.take());
        match act.action {
            Action::Enter => self.enter(timeline, &act, court),
            Action::Thin => return self.thin(act.context, court),
            Action::Switch => {
                return self.switch_to(or_own(act.other), timeline, act.context, court);
            }
            Action::Finish | Action::Detach => {
                self.finish(id, timeline, act.action == Action::Detach, court);
                return self.switch_to(or_own(act.other), timeline, act.context, court);
            }
            Action::Exit => {
                self.occupy(timeline, 0);
                self.tasks.remove(&own_id(timeline));
                return self.unseat(timeline);
            }
            _ => self.act(id, timeline, &act, court),
        }
        self.occupy(timeline, id);
    }

    fn enter(&mut self, timeline: TimelineId, act: &Act, court: &mut Court) {
        let id = own_id(timeline);
        self.seats.size = act.detail;
        self.tasks.insert(id, Box::new(Task { context: act.context, ..Task::default() }));
        self.begin_run(id, timeline, ContextId::ROOT, court);
        if let Some(life) = self.life(id) {
            life.run.effort.work_ns = act.value.min(life.run.start_ns);
            life.run.start_ns -= life.run.effort.work_ns;
        }
    }

    /// Takes in a task whose creation was not followed. Returns whether there was room.
    fn adopt(&mut self, id: u64, context: ContextId) -> bool {
        self.row.unknown_tasks += u64::from(!is_own(id));
        let has_room = self.tasks.len() < MAX_TASKS;
        if has_room {
            self.tasks.insert(id, Box::new(Task { context, ..Task::default() }));
        }
        has_room
    }

    fn switch_to(&mut self, id: u64, timeline: TimelineId, site: ContextId, court: &mut Court) {
        if !is_own(id) && site != ContextId::ROOT && !self.tasks.contains_key(&id) {
            self.note_site(site, court);
            self.adopt(id, site);
        }
        self.vacate(id, timeline);
        match self.tasks.get(&id).map(|task| (&task.life, task.inbox.is_empty(), task.context)) {
            Some((None, ..)) => self.begin_run(id, timeline, ContextId::ROOT, court),
            // A child that could not be deferred has ended.
            Some((Some(life), false, site)) if life.waiting.is_none() => {
                self.begin_run(id, timeline, site, court);
            }
            _ => {}
        }
        self.occupy(timeline, id);
    }

    /// Takes a task from any other thread that seems to run it. libomp does not tell of every move.
    fn vacate(&mut self, id: u64, here: TimelineId) {
        if let Some(other) = self.life(id).and_then(|life| life.on).filter(|&on| on != here) {
            self.row.unknown_tasks += u64::from(self.team.is_none());
            self.tick(other, None);
            self.occupy(other, own_id(other));
        }
    }

    fn finish(&mut self, id: u64, timeline: TimelineId, is_detached: bool, court: &mut Court) {
        self.vacate(id, timeline);
        // One that was cancelled before it began only passes on what it came after.
        if self.life(id).is_none() {
            self.begin_run(id, timeline, ContextId::ROOT, court);
            self.life(id).into_iter().for_each(|life| life.run.id = None);
        }
        let Some(mut task) = self.tasks.remove(&id) else { return };
        let Some(life) = task.life.as_ref().filter(|life| !life.is_divider) else { return };
        let stamp = life.run.stamp(self.now_ns());
        self.end_run(id, &mut task, true, court);
        self.dependences.forget(id);
        if task.is_undeferred
            && let Some(parent) = self.tasks.get_mut(&task.parent)
        {
            parent.inbox.add(&stamp, EdgeKind::Undeferred);
        }
        if is_detached && !task.is_fulfilled {
            (task.inbox, task.is_detached, task.life) = (Default::default(), true, None);
            task.inbox.add(&stamp, EdgeKind::default());
            self.tasks.insert(id, task);
        } else {
            task.outputs.iter().for_each(|gate| gate.add(&stamp));
        }
    }

    /// Completes a detached task, if it is one of this graph's.
    pub fn fulfil(&mut self, id: u64, timeline: TimelineId, thread: u32, sent_ns: u64) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        task.is_fulfilled = true;
        let Some(task) = task.is_detached.then(|| self.tasks.remove(&id)).flatten() else { return };
        let Some(&ended) = task.inbox.edges.first() else { return };
        let edge = Edge { timeline, thread, sent_ns, ..ended };
        let stamp = Stamp { step: task.inbox.step, path: task.inbox.path.clone(), edge };
        task.outputs.iter().for_each(|gate| gate.add(&stamp));
    }

    /// An action of a task that goes on running.
    fn act(&mut self, id: u64, timeline: TimelineId, act: &Act, court: &mut Court) {
        if self.life(id).is_none() {
            if !self.tasks.contains_key(&id) && !self.adopt(id, ContextId::ROOT) {
                return;
            }
            self.begin_run(id, timeline, ContextId::ROOT, court);
            self.life(id).into_iter().for_each(|life| life.run.id = None);
        }
        match act.action {
            Action::Create => self.create(id, act, court),
            Action::Depend => self.depend(id, act),
            Action::Group => {
                let life = self.life(id).filter(|life| life.groups.len() < MAX_GATES);
                life.into_iter()
                    .for_each(|life| life.groups.push(Shared::new(EdgeKind::Taskgroup)));
            }
            Action::Wait => self.life(id).into_iter().for_each(|it| it.waiting = Some(act.context)),
            Action::Resume => self.resume(id, timeline, act.detail, court),
            Action::Cancel => self.is_cancelled = true,
            Action::Send => self.send(id, (act.other, act.value), court),
            Action::Receive => self.receive(id, timeline, (act.other, act.value), court),
            _ => {}
        }
    }

    fn create(&mut self, id: u64, act: &Act, court: &mut Court) {
        self.note_site(act.context, court);
        let (now_ns, has_room) = (self.now_ns(), self.tasks.len() < MAX_PENDING);
        let has = |flag: u32| act.detail & flag != 0;
        let Some(Task { life: Some(life), is_final, group, outputs, parent, ordinal, .. }) =
            self.tasks.get_mut(&id).map(|task| &mut **task)
        else {
            return;
        };
        let mut task = Box::new(Task { context: act.context, ..Task::default() });
        task.is_final = has(Creation::FINAL);
        if has(Creation::SPLIT) {
            // As if the divider's own parent had created it.
            life.is_divider = true;
            (task.parent, task.ordinal) = (*parent, *ordinal);
            (task.outputs, task.group) = (outputs.clone(), group.clone());
            let Run { step, path, edges, .. } = &life.run;
            (task.inbox.step, task.inbox.path) = (step.saturating_sub(1), path.clone());
            task.inbox.edges.clone_from(edges);
        } else {
            (task.parent, task.ordinal) = (id, life.created);
            life.created += u64::from(!has(Creation::LOOPED));
            life.has_created = true;
            task.is_undeferred = has(Creation::UNDEFERRED) || *is_final;
            task.inbox.add(&life.run.stamp(now_ns), EdgeKind::Create);
            if self.team.is_some() {
                let children = life.children.get_or_insert_with(|| Shared::new(EdgeKind::Taskwait));
                task.group = life.groups.last().or(group.as_ref()).cloned();
                task.outputs.extend([children.clone()].into_iter().chain(task.group.clone()));
            }
        }
        self.is_over_limit |= !has_room;
        if has_room {
            self.tasks.insert(act.other, task);
        }
    }

    fn depend(&mut self, id: u64, act: &Act) {
        let how = Use::ALL.get(act.detail as usize).copied().unwrap_or(Use::Write);
        let is_wait = act.other == 0;
        // The adapter's tasks are all siblings.
        let creator = if self.team.is_some() { id } else { 0 };
        match self.tasks.get_mut(if is_wait { &id } else { &act.other }) {
            Some(task) if task.inputs.len().max(task.outputs.len()) >= MAX_GATES => {
                self.is_over_limit = true;
            }
            Some(task) if is_wait => self.dependences.wait(creator, task, act.value, how),
            Some(task) if task.life.is_none() => {
                self.is_over_limit |= self.dependences.add(creator, task, act.value, how);
            }
            _ => self.row.unknown_tasks += 1,
        }
    }

    fn resume(&mut self, id: u64, timeline: TimelineId, awaited: u32, court: &mut Court) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        task.take_inputs();
        let Some(life) = &mut task.life else { return };
        let gate = match EdgeKind::ALL.get(awaited as usize) {
            Some(EdgeKind::Taskwait) => {
                self.dependences.forget(id);
                life.children.take()
            }
            // A group that began before a barrier is in an earlier graph.
            Some(EdgeKind::Taskgroup) => life.groups.pop().or_else(|| life.children.take()),
            _ => None,
        };
        gate.inspect(|gate| task.inbox.merge(gate));
        if let Some(wait) = life.waiting.take().filter(|_| !task.inbox.is_empty()) {
            self.begin_run(id, timeline, wait, court);
        }
    }

    /// A task that sends twice on one channel, with nothing received between, made two things: its
    /// execution ended with the first.
    fn send(&mut self, id: u64, key: (u64, u64), court: &mut Court) {
        let now_ns = self.now_ns();
        let Some(mut task) = self.tasks.remove(&id) else { return };
        let Some(Run { sent, effort, .. }) = task.life.as_mut().map(|life| &mut life.run) else {
            return;
        };
        if sent.as_ref().is_none_or(|first| first.0 == key.0) {
            let next = Some(Box::new((key.0, now_ns, std::mem::take(effort))));
            if let Some(first) = std::mem::replace(sent, next) {
                self.divide(id, &mut task, (first.1, first.2), court);
            }
        }
        if let Some(life) = &task.life {
            self.mail.send(key, life.run.stamp(now_ns));
            self.is_over_limit |= self.mail.forgotten > 0;
        }
        self.tasks.insert(id, task);
    }

    /// Ends an execution at an earlier time, up to which it had made this effort.
    fn divide(
        &mut self,
        id: u64,
        task: &mut Task,
        (at_ns, effort): (u64, Effort),
        court: &mut Court,
    ) {
        let Some(run) = task.life.as_mut().map(|life| &mut life.run) else { return };
        let rest = Run {
            id: (!is_own(id)).then(|| court.totals.new_execution()),
            step: run.step + 1,
            path: run.path.longer_by(effort.unlocked_ns()),
            after: run.id,
            start_ns: at_ns,
            end_ns: run.end_ns,
            timeline: run.timeline,
            thread: run.thread,
            sent: run.sent.take(),
            ..Run::default()
        };
        (run.end_ns, run.effort) = (at_ns, effort);
        self.end_run(id, task, false, court);
        task.life.iter_mut().zip([rest]).for_each(|(life, rest)| life.run = rest);
    }

    fn receive(&mut self, id: u64, timeline: TimelineId, key: (u64, u64), court: &mut Court) {
        let (Some(stamp), Some(task)) = (self.mail.receive(key), self.tasks.get_mut(&id)) else {
            return self.row.unmatched_receives += 1;
        };
        task.inbox.add(&stamp, EdgeKind::Message);
        if task.life.as_ref().is_some_and(|life| life.waiting.is_none()) {
            let site = task.context;
            self.begin_run(id, timeline, site, court);
        }
    }
}
