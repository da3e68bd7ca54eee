//! When a checkpoint is due, and at which level, by the model of `laggard checkpoint`.

use laggard_checkpoint::{self as model, Model};

use crate::job::Level;

/// How far a cost follows each new measurement.
const LEARNING: f64 = 0.3;
/// The best schedule is sought again when a cost has changed by this share. Its optimum is flat.
const CHANGE: f64 = 0.1;

pub struct Schedule {
    /// Those that the job has, from the lowest.
    levels: Vec<Level>,
    /// One for all failures, or one for each [`Level`].
    rates: Vec<f64>,
    /// By [`Level`], in seconds: the program's stop, or for the shared level the time of the copy.
    costs: [Option<f64>; 3],
    /// With the costs that it is for.
    best: Option<(model::Schedule, [Option<f64>; 3])>,
    /// The checkpoints since the last one of the highest level.
    since_highest: u64,
}

impl Schedule {
    pub fn new(levels: Vec<Level>, rates: Vec<f64>) -> Self {
        Self { levels, rates, costs: [None; 3], best: None, since_highest: 0 }
    }

    pub fn highest(&self) -> Level {
        self.levels[self.levels.len() - 1]
    }

    /// The highest that the program waits for.
    pub fn highest_local(&self) -> Level {
        if self.levels.contains(&Level::Parity) { Level::Parity } else { Level::Local }
    }

    /// Among the job's own, from 1.
    pub fn number(&self, level: Level) -> i32 {
        self.levels.iter().filter(|it| **it <= level).count() as i32
    }

    pub fn measure(&mut self, level: Level, seconds: f64) {
        let cost = self.costs[level as usize].get_or_insert(seconds);
        *cost += LEARNING * (seconds - *cost);
    }

    /// A first checkpoint has parity, which leaves the cost of one without unknown. Until that is measured it
    /// is taken for half, which is its share of the writing on two hosts.
    fn cost(&self, level: Level) -> Option<f64> {
        let guess = self.costs[Level::Parity as usize].filter(|_| level == Level::Local);
        self.costs[level as usize].or(guess.map(|with_parity_s| with_parity_s / 2.0))
    }

    /// How long it takes until a checkpoint is at every level.
    pub fn whole_cost_s(&self) -> f64 {
        let cost = |level: Level| self.costs[level as usize].unwrap_or(0.0);
        cost(self.highest_local()) + cost(Level::Shared)
    }

    /// Call when a checkpoint has been taken.
    pub fn count(&mut self, level: Level) {
        self.since_highest = if level == self.highest() { 0 } else { self.since_highest + 1 };
    }

    /// The computing between two checkpoints. Until one has been measured, it is 0.
    pub fn interval_s(&mut self) -> f64 {
        self.best().map_or(0.0, |it| it.interval)
    }

    /// That of the next checkpoint. Where failures are not told apart, any may need the highest.
    pub fn level(&mut self) -> Level {
        let (number, last) = (self.since_highest + 1, self.levels.len() - 1);
        let best = self.best().filter(|it| it.counts.len() == last).cloned();
        let Some(best) = best.filter(|it| (number as f64) < it.intervals(last)) else {
            return self.highest();
        };
        let at = (0..last).rfind(|at| number % best.intervals(*at) as u64 == 0);
        self.levels[at.unwrap_or(0)]
    }

    fn best(&mut self) -> Option<&model::Schedule> {
        let is_near = |(then, now): (Option<f64>, Option<f64>)| match then.zip(now) {
            Some((then, now)) => (now / then - 1.0).abs() < CHANGE,
            None => then == now,
        };
        if !self
            .best
            .as_ref()
            .is_some_and(|(_, costs)| costs.iter().copied().zip(self.costs).all(is_near))
        {
            let solve = |levels| Model::new(levels).ok()?.best(None, None).ok();
            let best = self.by_level().and_then(solve).or_else(|| solve(self.as_one()?));
            self.best = best.map(|it| (it, self.costs));
        }
        self.best.as_ref().map(|it| &it.0)
    }

    fn as_one(&self) -> Option<Vec<model::Level>> {
        let cost = self.costs[self.highest_local() as usize]?;
        Some(vec![model::Level {
            rate: self.rates.iter().sum(),
            cost,
            restart: cost,
            latency: None,
        }])
    }

    /// A failure falls to the lowest level that survives it, or else to the highest. A restart is taken to cost
    /// what its checkpoint did.
    fn by_level(&self) -> Option<Vec<model::Level>> {
        let rates: &[f64; 3] = self.rates.first_chunk()?;
        let falls_to = |need: Level| {
            self.levels.iter().copied().find(|it| *it >= need).unwrap_or(self.highest())
        };
        let level = |&level: &Level| {
            let needs = Level::ALL.into_iter().filter(|need| falls_to(*need) == level);
            let (rate, time) = (needs.map(|it| rates[it as usize]).sum(), self.cost(level)?);
            let latency = (level == Level::Shared).then_some(time);
            Some(model::Level {
                rate,
                cost: if latency.is_some() { 0.0 } else { time },
                restart: time,
                latency,
            })
        };
        self.levels.iter().map(level).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_the_model_s_once_a_cost_is_known() {
        let mut schedule = Schedule::new(vec![Level::Local], vec![1.0 / 3600.0]);
        assert_eq!(schedule.interval_s(), 0.0);
        schedule.measure(Level::Local, 300.0);
        assert!((schedule.interval_s() - 1276.88).abs() < 0.01);
    }

    #[test]
    fn a_measured_cost_owes_nothing_to_its_guess() {
        let mut schedule = Schedule::new(vec![Level::Local, Level::Parity], vec![1e-6; 3]);
        schedule.measure(Level::Parity, 100.0);
        assert_eq!(schedule.cost(Level::Local), Some(50.0));
        schedule.measure(Level::Local, 2.0);
        assert_eq!(schedule.cost(Level::Local), Some(2.0));
    }

    /// The machine Coastal, of Moody et al.
    #[test]
    fn levels_take_turns_as_the_model_counts_them() {
        let levels = vec![Level::Local, Level::Parity];
        let mut schedule = Schedule::new(levels, vec![8.54e-7, 1.01e-7, 1e-7]);
        assert_eq!(schedule.level(), Level::Parity);
        schedule.measure(Level::Local, 15.0);
        schedule.measure(Level::Parity, 1835.0);
        let mut next = || {
            let level = schedule.level();
            schedule.count(level);
            level
        };
        let parities: Vec<_> = (1..=46).filter(|_| next() == Level::Parity).collect();
        assert_eq!(parities, [23, 46]);
        assert!((schedule.interval_s() - 5794.0).abs() < 1.0);
    }
}
