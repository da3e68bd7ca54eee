//! Each rank's lateness in logical time, from the same windows as its origins.

use laggard_origins::{Behaviours, End, Visit, Window};
use laggard_steps::{Action, Envelope, Function, Loss, Options, Steps};

pub struct Lateness {
    steps: Steps,
    pub behaviours: Behaviours,
}

impl Lateness {
    pub fn new(ranks: u32) -> Self {
        Self {
            steps: Steps::new(ranks, Options::for_ranks(ranks)),
            behaviours: Behaviours::new(ranks),
        }
    }

    /// `functions` are by site.
    pub fn add(&mut self, window: &Window, functions: &[Function]) {
        let mut actions = Vec::new();
        for (rank, own) in (0..).zip(&window.ranks) {
            for visit in &own.visits {
                actions.clear();
                actions.extend(own.ends(visit).iter().filter_map(action));
                self.push(rank, visit, &actions, functions);
            }
            if own.are_last {
                self.steps.finish(rank);
            }
        }
        // An event's lateness is that of its entry: exits from a collective all coincide.
        self.steps.solve(|row| self.behaviours.add(row.rank, row.step, row.compute_lateness));
    }

    fn push(&mut self, rank: u32, visit: &Visit, actions: &[Action], functions: &[Function]) {
        if visit.lost > 0 {
            let losses =
                (0..actions.len().max(1)).map(|at| Loss::of(actions.get(at).copied(), visit.lost));
            return losses.for_each(|loss| self.steps.push(rank, loss));
        }
        // Any function that returns between two non-blocking sends keeps them apart.
        if visit.follows_region {
            self.steps.call(rank, Function::default(), visit.enter..visit.enter, &[]);
        }
        self.steps.call(rank, functions[visit.site as usize], visit.enter..visit.exit, actions);
    }

    /// Whether some steps had to be cut short.
    pub fn is_approximate(&self) -> bool {
        let doubts = self.steps.doubts();
        doubts.forced_events + doubts.cycles + doubts.misordered > 0
    }
}

fn action(&End { operation, communicator, peer, detail, request }: &End) -> Option<Action> {
    let envelope = peer.map(|peer| Envelope { peer, communicator, tag: detail });
    laggard_run::ranks::action(
        operation,
        envelope,
        request.map(u64::from),
        Some((communicator, detail)),
    )
}
