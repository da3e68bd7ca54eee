//! The collectives that one analyst hosts, and the locks on its ranks' windows.

use std::cell::RefCell;
use std::rc::Rc;

use laggard_analysts::{Analyst, Blocks};
use laggard_matching::{Collectives, Membership};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::assembly::{Assembly, Visitor};
use super::locks::{Access, Locks};
use super::plan::{Answer, Needs, Orders, Seat};
use crate::Window;
use crate::window::Stay;

type Shared = Rc<RefCell<Assembly>>;

/// What a member did.
#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    Enter {
        member: Membership,
        needs: Needs,
        request: Option<u32>,
        stay: Stay,
    },
    Complete {
        rank: u32,
        request: u32,
        stay: Stay,
    },
    Access(Access),
    /// So many whose records were lost.
    Skip {
        member: Membership,
        count: u64,
    },
}

pub(super) struct Host {
    blocks: Blocks,
    locks: Locks,
    open: Collectives<Shared>,
    /// By rank and request.
    requests: FxHashMap<(u32, u32), (Shared, Visitor)>,
    /// Those that have changed, or have calls that have not ended yet.
    listed: Vec<Shared>,
    /// Each analyst gives its own ids.
    next_id: u64,
    analysts: u64,
    /// The members that it holds.
    pub under_way: u64,
    pub whole: u64,
    abandoned: u64,
    pub runs_backwards: bool,
}

impl Host {
    pub fn new(analyst: &Analyst, blocks: Blocks) -> Self {
        let (locks, open, requests, listed) = Default::default();
        let (next_id, analysts) = (analyst.number() as u64, analyst.count() as u64);
        Self {
            blocks,
            locks,
            open,
            requests,
            listed,
            next_id,
            analysts,
            under_way: 0,
            whole: 0,
            abandoned: 0,
            runs_backwards: false,
        }
    }

    /// Takes each analyst's steps of a window, and returns the orders for each. `running` counts the ranks that are
    /// not gone.
    pub fn take(
        &mut self,
        steps: Vec<Vec<Step>>,
        window: &Window,
        is_gone: impl Fn(u32) -> bool,
        running: usize,
    ) -> Vec<Orders> {
        let (mut orders, mut polled) = (Vec::new(), Vec::new());
        for (analyst, steps) in steps.into_iter().enumerate() {
            let mut answers = Vec::with_capacity(steps.len());
            for step in steps {
                let Some((shared, Visitor { index, stay, .. })) =
                    self.step(analyst as u32, answers.len(), step)
                else {
                    answers.push(Answer::default());
                    continue;
                };
                self.list(&shared);
                let seat = Seat { collective: shared.borrow().id, index };
                polled.extend((stay.from < stay.enter).then_some((
                    shared,
                    stay.enter,
                    analyst,
                    answers.len(),
                )));
                answers.push(Answer { seat: Some(seat), last_entry: None });
            }
            orders.push(Orders { answers, ..Orders::default() });
        }
        let mut hopeless = Vec::new();
        self.open.abandon(is_gone, running, |shared, _| hopeless.push(shared));
        hopeless.into_iter().for_each(|shared| self.abandon(&shared));

        self.plan(window.until, &mut orders);
        self.locks.plan(self.blocks, window, &mut orders, || {
            self.next_id += self.analysts;
            self.next_id - self.analysts
        });
        for (shared, time, analyst, at) in polled {
            orders[analyst].answers[at].last_entry = shared.borrow().last_entry_by(time);
        }
        orders
    }

    /// `at` is its place among those of its analyst.
    fn step(&mut self, analyst: u32, at: usize, step: Step) -> Option<(Shared, Visitor)> {
        match step {
            Step::Enter { member, needs, request, stay } => {
                let shared = self.join(member);
                let visitor = Visitor {
                    rank: member.rank,
                    analyst,
                    index: 0,
                    needs,
                    stay,
                    is_unplanned: request.is_none(),
                };
                let visitor = shared.borrow_mut().enter(visitor);
                self.under_way += 1;
                let replaced = request.and_then(|it| {
                    self.requests.insert((member.rank, it), (shared.clone(), visitor))
                });
                replaced.inspect(|(earlier, _)| self.give_up_one(earlier));
                Some((shared, visitor))
            }
            Step::Complete { rank, request, stay } => {
                let (shared, member) = self.requests.remove(&(rank, request))?;
                let visitor = Visitor { stay, is_unplanned: true, ..member };
                shared.borrow_mut().complete(visitor);
                Some((shared, visitor))
            }
            Step::Access(access) => {
                self.locks.add(access, at);
                None
            }
            Step::Skip { member, count } => {
                self.open.skip(member, count);
                None
            }
        }
    }

    fn join(&mut self, member: Membership) -> Shared {
        let (mut joined, id) = (None, self.next_id);
        self.next_id += self.analysts;
        let new = || Rc::new(RefCell::new(Assembly::new(id, member.size)));
        if let Some(whole) = self.open.join(member, new, |shared| joined = Some(shared.clone())) {
            whole.borrow_mut().is_closed = true;
            self.whole += 1;
        }
        joined.unwrap_or_else(new)
    }

    fn list(&mut self, shared: &Shared) {
        if !std::mem::replace(&mut shared.borrow_mut().is_listed, true) {
            self.listed.push(shared.clone());
        }
    }

    fn plan(&mut self, until: i64, orders: &mut [Orders]) {
        self.listed.retain(|shared| {
            let mut assembly = shared.borrow_mut();
            assembly.sort();
            self.runs_backwards |= assembly.runs_backwards();
            assembly.plan(until, orders);
            if assembly.finish(orders) {
                self.under_way -= assembly.members() as u64;
            }
            assembly.is_listed = assembly.has_calls_to_plan();
            assembly.is_listed
        });
    }

    fn abandon(&mut self, shared: &Shared) {
        shared.borrow_mut().is_closed = true;
        self.abandoned += 1;
        self.list(shared);
    }

    fn give_up_one(&mut self, shared: &Shared) {
        shared.borrow_mut().give_up_one();
        self.list(shared);
    }

    /// Stops waiting for any member, and for any request to be completed.
    pub fn forget(&mut self) {
        self.open.forget().iter().for_each(|(_, shared)| self.abandon(shared));
        std::mem::take(&mut self.requests)
            .values()
            .for_each(|(shared, _)| self.give_up_one(shared));
    }

    pub fn unmatched(&self) -> u64 {
        self.abandoned + self.open.under_way().len() as u64
    }
}
