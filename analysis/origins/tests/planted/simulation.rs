//! Runs small programs on an ideal network, to get calls with exact times.

use std::collections::{HashMap, VecDeque};

use laggard_analysts::Analyst;
use laggard_origins::{Call, Clock, End, Engine, Outcome, Wait, Windows};
use laggard_record::Operation;

pub const LATENCY: i64 = 10;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Work(i64),
    Send(u32),
    /// Ends only once the receiver has come.
    Ssend(u32),
    Receive(u32),
    Barrier,
    Broadcast(u32),
    Reduce(u32),
}

pub struct Job(pub Vec<VecDeque<Call>>);

impl Job {
    pub fn run(size: u32, program: impl Fn(u32) -> Vec<Step>) -> Self {
        let mut programs: Vec<VecDeque<Step>> =
            (0..size).map(|rank| program(rank).into()).collect();
        let mut calls =
            vec![VecDeque::from([Call { is_start: true, ..Call::default() }]); size as usize];
        let mut now = vec![0; size as usize];
        // When each rank entered its k-th call on a channel, where collectives have one of their own.
        let mut entries: HashMap<_, Vec<i64>> = HashMap::new();
        let mut has_entered = vec![false; size as usize];
        while programs.iter().any(|program| !program.is_empty()) {
            for rank in 0..size {
                let at = rank as usize;
                while let Some(&step) = programs[at].front() {
                    let all = || (0..size).map(|other| (other, None)).collect();
                    let (site, operation, peer, channel, needed): (_, _, _, _, Vec<_>) = match step
                    {
                        Step::Work(ns) => {
                            now[at] += ns;
                            programs[at].pop_front();
                            continue;
                        }
                        Step::Send(to) => (1, Operation::Send, Some(to), Some((to, true)), vec![]),
                        Step::Ssend(to) => (
                            2,
                            Operation::Send,
                            Some(to),
                            Some((to, true)),
                            vec![(to, Some((rank, false)))],
                        ),
                        Step::Receive(from) => (
                            3,
                            Operation::Receive,
                            Some(from),
                            Some((from, false)),
                            vec![(from, Some((rank, true)))],
                        ),
                        Step::Barrier => (4, Operation::Synchronise, None, None, all()),
                        Step::Broadcast(root) => {
                            (5, Operation::FromRoot, Some(root), None, vec![(root, None)])
                        }
                        Step::Reduce(root) => (
                            6,
                            Operation::ToRoot,
                            Some(root),
                            None,
                            if root == rank { all() } else { vec![] },
                        ),
                    };
                    let own = entries.entry((rank, channel)).or_default();
                    if !std::mem::replace(&mut has_entered[at], true) {
                        own.push(now[at]);
                    }
                    let number = own.len() - 1;
                    let ready = needed.iter().try_fold(now[at], |ready, key| {
                        Some(ready.max(*entries.get(key)?.get(number)?))
                    });
                    let Some(ready) = ready else { break };
                    let end = End {
                        operation,
                        peer,
                        detail: if channel.is_some() { 0 } else { size },
                        ..End::default()
                    };
                    calls[at].push_back(Call {
                        site,
                        enter: now[at],
                        exit: ready + LATENCY,
                        ends: [end].into(),
                        ..Call::default()
                    });
                    (now[at], has_entered[at]) = (ready + LATENCY, false);
                    programs[at].pop_front();
                }
            }
        }
        Self(calls)
    }

    pub fn outcome(self) -> Outcome {
        let clocks = vec![Clock::default(); self.0.len()];
        let alone = self.analyse(clocks.clone(), 1000);
        assert_eq!(self.share(3, clocks, 1000), alone, "three analysts must find what one does");
        alone.0
    }

    /// In windows of about so many calls.
    pub fn analyse(&self, clocks: Vec<Clock>, calls: usize) -> (Outcome, Vec<Wait>) {
        self.share(1, clocks, calls)
    }

    /// The same, among so many analysts. The waits are by rank.
    pub fn share(&self, analysts: usize, clocks: Vec<Clock>, calls: usize) -> (Outcome, Vec<Wait>) {
        let parts = Analyst::threads(analysts, |analyst| {
            let blocks = analyst.blocks(self.0.len() as u32);
            let (mut windows, mut waits) = (Windows::of_size(blocks, calls), Vec::new());
            let mut sources: Vec<_> = blocks
                .own()
                .map(|rank| Vec::from(self.0[rank as usize].clone()).into_iter())
                .collect();
            let mut engine = Engine::new(analyst, clocks.clone());
            while let Some(window) = windows.next(analyst, &mut sources).unwrap() {
                waits.extend(engine.add(analyst, &window).unwrap());
            }
            waits.sort_by_key(|wait| wait.rank);
            (engine.outcome(analyst).unwrap(), waits)
        });
        let join = |(mut all, mut waits): (Outcome, Vec<Wait>),
                    (part, more): (Outcome, Vec<Wait>)| {
            all.origins.extend(part.origins);
            all.ranks.extend(part.ranks);
            waits.extend(more);
            (all, waits)
        };
        parts.into_iter().reduce(join).unwrap()
    }
}
