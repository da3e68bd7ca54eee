//! Jobs as lists of actions, and ways to feed them to the solver.

use std::convert::Infallible;

use laggard_steps::{Action, Doubts, Envelope, Function, Options, Row, Steps};
use proptest::prelude::*;

pub const RANKS: u32 = 5;
const NAMES: [&str; 7] =
    ["MPI_Send", "MPI_Recv", "MPI_Isend", "MPI_Irecv", "MPI_Wait", "MPI_Waitall", "MPI_Allreduce"];

pub fn with(peer: u32, tag: u32) -> Envelope {
    Envelope { peer, communicator: 0, tag }
}

/// Each rank's actions.
#[derive(Clone, Debug)]
pub struct Job {
    pub actions: Vec<Vec<Action>>,
    now: i64,
}

impl Job {
    pub fn new(ranks: u32) -> Self {
        Self { actions: vec![Vec::new(); ranks as usize], now: 0 }
    }

    pub fn call(&mut self, rank: u32, name: &str, inside: &[Action]) {
        let id = NAMES.iter().position(|known| *known == name).unwrap() as u32;
        let actions = &mut self.actions[rank as usize];
        actions.push(Action::Enter(Function::new(id, name), self.now));
        actions.extend(inside);
        self.now += 1 + self.now * 7 % 23;
        actions.push(Action::Leave(self.now));
    }

    pub fn send(&mut self, from: u32, to: u32) {
        self.call(from, "MPI_Send", &[Action::Send(with(to, 0), None)]);
    }

    pub fn receive(&mut self, to: u32, from: u32) {
        self.call(to, "MPI_Recv", &[Action::Receive(with(from, 0), None)]);
    }

    pub fn collective(&mut self, communicator: u64, members: &[u32]) {
        let joins = Action::Collective { communicator, size: members.len() as u32 };
        members.iter().for_each(|&rank| self.call(rank, "MPI_Allreduce", &[joins]));
    }

    /// All at once: the answer that streaming must match.
    pub fn whole(&self, options: Options) -> (Vec<Row>, Doubts) {
        self.in_turns(options, &[])
    }

    /// Each turn gives a rank's next few actions, and perhaps solves. Then the rest follows.
    pub fn in_turns(&self, options: Options, turns: &[(u32, usize, bool)]) -> (Vec<Row>, Doubts) {
        let (mut steps, mut rows) = (Steps::new(self.actions.len() as u32, options), Vec::new());
        let mut left: Vec<_> = self.actions.iter().map(|actions| actions.iter()).collect();
        let rest = (0..steps.ranks()).map(|rank| (rank, usize::MAX, !turns.is_empty()));
        for (rank, count, solves) in turns.iter().copied().chain(rest) {
            let left = &mut left[rank as usize];
            left.by_ref().take(count).for_each(|&action| steps.push(rank, action));
            if left.len() == 0 {
                steps.finish(rank);
            }
            if solves {
                steps.solve(|row| rows.push(*row));
            }
        }
        steps.solve(|row| rows.push(*row));
        rows.sort_by_key(|row| row.rank);
        (rows, steps.doubts())
    }

    /// Also returns the most events that ever waited.
    pub fn pulled(&self, options: Options) -> (Vec<Row>, Doubts, usize) {
        let (mut steps, mut rows) = (Steps::new(self.actions.len() as u32, options), Vec::new());
        let mut left: Vec<_> = self.actions.iter().map(|actions| actions.iter()).collect();
        let (mut most, mut reads) = (0, 0);
        let read = |steps: &mut Steps, rank: u32| {
            reads += 1;
            if reads % steps.ranks() == 0 {
                most = most.max((0..steps.ranks()).map(|rank| steps.waiting(rank)).sum());
            }
            let next = left[rank as usize].next();
            Ok::<_, Infallible>(next.inspect(|&&action| steps.push(rank, action)).is_some())
        };
        let keep = |row: &Row| {
            rows.push(*row);
            Ok(())
        };
        steps.pull(read, keep).unwrap();
        rows.sort_by_key(|row| row.rank);
        (rows, steps.doubts(), most)
    }
}

/// A job that could have run: blocking and non-blocking messages, and collectives on any ranks.
pub fn jobs() -> impl Strategy<Value = Job> {
    prop::collection::vec((0..8, 0..RANKS, 0..RANKS, 1..1u64 << RANKS), 0..60).prop_map(|moves| {
        let mut job = Job::new(RANKS);
        let mut pending = vec![Vec::new(); RANKS as usize];
        for (request, (kind, one, other, members)) in (0..).zip(moves) {
            let own = &mut pending[one as usize];
            match kind {
                0 | 1 => {
                    job.send(one, other);
                    job.receive(other, one);
                }
                2..=4 => {
                    job.call(other, "MPI_Irecv", &[Action::Post(2 * request)]);
                    job.call(
                        one,
                        "MPI_Isend",
                        &[Action::Send(with(other, 0), Some(2 * request + 1))],
                    );
                    own.push(Action::SendDone(2 * request + 1));
                    pending[other as usize].push(Action::Receive(with(one, 0), Some(2 * request)));
                }
                5 => job.call(one, "MPI_Wait", own.pop().as_slice()),
                6 => job.call(one, "MPI_Waitall", &std::mem::take(own)),
                _ => job.collective(
                    members,
                    &Vec::from_iter((0..RANKS).filter(|at| members >> at & 1 == 1)),
                ),
            }
        }
        (0..).zip(pending).for_each(|(rank, rest)| job.call(rank, "MPI_Waitall", &rest));
        job
    })
}

pub fn turns() -> impl Strategy<Value = Vec<(u32, usize, bool)>> {
    prop::collection::vec((0..RANKS, 1..9usize, any::<bool>()), 0..200)
}
