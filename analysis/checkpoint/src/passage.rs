//! A part of the Markov chain with one way in, reduced to its ways out and its expected time.
//!
//! Chances are only added, multiplied and divided, never subtracted from 1, so rare failures keep
//! their digits. A passage that is practically never left has an infinite time.

use crate::{Level, MOST_LEVELS};

#[derive(Clone, Copy)]
pub(crate) struct Passage {
    /// The chance of reaching its end.
    pub success: f64,
    /// The chance of leaving it for the latest checkpoint of each level, or a higher one.
    exits: [f64; MOST_LEVELS],
    /// Until either.
    pub time: f64,
}

/// What never happens takes no time, even if it would take for ever.
fn weigh(chance: f64, time: f64) -> f64 {
    if chance == 0.0 || time == 0.0 { 0.0 } else { chance * time }
}

impl Passage {
    pub const EMPTY: Self = Self { success: 1.0, exits: [0.0; MOST_LEVELS], time: 0.0 };
    const ENDLESS: Self = Self { success: 0.0, time: f64::INFINITY, ..Self::EMPTY };

    /// Anything of this length that the first failure ends.
    pub fn step(levels: &[Level], length: f64) -> Self {
        let rate: f64 = levels.iter().map(|level| level.rate).sum();
        let exposure = rate * length;
        if exposure == 0.0 {
            return Self { time: length, ..Self::EMPTY };
        }
        let failure = -(-exposure).exp_m1();
        let mut exits = Self::EMPTY.exits;
        exits.iter_mut().zip(levels).for_each(|(exit, level)| *exit = level.rate / rate * failure);
        Self { success: (-exposure).exp(), exits, time: length * (failure / exposure) }
    }

    /// A restart from a checkpoint of level `at`. A lower failure repeats it, as any does at the
    /// last level. One of its own level or above needs a higher checkpoint.
    pub fn restart(levels: &[Level], at: usize) -> Self {
        let mut attempt = Self::step(levels, levels[at].restart);
        if at + 1 < levels.len() {
            attempt.exits[at + 1] += attempt.exits[at];
        }
        attempt.retried(at, &Self::EMPTY)
    }

    pub fn failure(&self) -> f64 {
        self.exits.iter().sum()
    }

    pub fn then(mut self, next: &Self) -> Self {
        for (exit, more) in self.exits.iter_mut().zip(next.exits) {
            *exit += self.success * more;
        }
        self.time += weigh(self.success, next.time);
        self.success *= next.success;
        self
    }

    /// So many in a row.
    pub fn times(mut self, count: f64) -> Self {
        let failure = self.failure();
        if count == 0.0 {
            return Self::EMPTY;
        } else if self.time.is_infinite() {
            return Self::ENDLESS;
        }
        let log = if failure < 0.5 { (-failure).ln_1p() } else { self.success.ln() };
        let entered = if failure > 0.0 { -(count * log).exp_m1() / failure } else { count };
        self.exits.iter_mut().for_each(|exit| *exit *= entered);
        Self { success: (count * log).exp(), exits: self.exits, time: self.time * entered }
    }

    /// The same from a checkpoint of level `at`: after a failure that it covers, comes `restart`
    /// and another try.
    pub fn retried(mut self, at: usize, restart: &Self) -> Self {
        let covered: f64 = self.exits[..=at].iter_mut().map(std::mem::take).sum();
        for (exit, more) in self.exits.iter_mut().zip(restart.exits) {
            *exit += covered * more;
        }
        let (leaving, time) =
            (self.success + self.failure(), self.time + weigh(covered, restart.time));
        if leaving == 0.0 || time.is_infinite() {
            return Self::ENDLESS;
        }
        self.exits.iter_mut().for_each(|exit| *exit /= leaving);
        Self { success: self.success / leaving, exits: self.exits, time: time / leaving }
    }
}
