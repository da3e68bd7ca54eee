//! Folding: the sparse samples of many instances, as a dense account of one.

use std::ops::RangeInclusive;

use crate::spline::Spline;

/// The points at which a curve is given, from 0 to 1 inclusive.
pub const STEPS: usize = 1000;
const NUGGET: f64 = 1e-4;
/// A curve that stays this near to a straight line has one rate.
const STRAIGHT: f64 = 0.025;
/// The steps at either end that take the events which no sample saw.
const EDGE: usize = 10;

/// The durations within two standard deviations of their mean.
pub fn usual_durations(durations: &[f64]) -> RangeInclusive<f64> {
    let count = durations.len().max(1) as f64;
    let mean = durations.iter().sum::<f64>() / count;
    let spread = 2.0 * (durations.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / count).sqrt();
    mean - spread..=mean + spread
}

/// How much of an instance's count has happened, against how much of its time has passed.
pub struct Curve {
    /// At each step. Never negative.
    pub values: Vec<f64>,
    /// At each step, the rate as a multiple of the mean. Never negative.
    pub slopes: Vec<f64>,
    /// The samples' root mean square distance from it.
    pub scatter: f64,
    samples: f64,
}

impl Curve {
    /// Each sample is a fraction of the time, and one of the count.
    pub fn fit(samples: &[(f64, f64)]) -> Self {
        Self::fit_weighted(samples, &vec![1.0; samples.len()])
    }

    /// The same, with a positive weight for each sample.
    pub fn fit_weighted(samples: &[(f64, f64)], weights: &[f64]) -> Self {
        let worth = Self::worth(weights);
        let scale = worth / weights.iter().sum::<f64>();
        let weighted = || samples.iter().zip(weights).map(|(&(x, y), it)| (x, y, it * scale));
        let spline = Spline::fit(weighted().chain([(0.0, 0.0, 1.0), (1.0, 1.0, 1.0)]), NUGGET);
        let at_steps = |of: fn(&Spline, f64) -> f64| {
            (0..STEPS).map(|step| of(&spline, Self::time(step)).max(0.0)).collect()
        };
        let squares: f64 = weighted().map(|(x, y, it)| it * (y - spline.value(x)).powi(2)).sum();
        Self {
            values: at_steps(Spline::value),
            slopes: at_steps(Spline::slope),
            scatter: (squares / worth.max(1.0)).sqrt(),
            samples: worth,
        }
    }

    /// How many samples of one weight tell as much as these.
    pub fn worth(weights: &[f64]) -> f64 {
        let squares: f64 = weights.iter().map(|it| it * it).sum();
        weights.iter().sum::<f64>().powi(2) / squares.max(f64::MIN_POSITIVE)
    }

    /// The fraction of the time at a step.
    pub fn time(step: usize) -> f64 {
        step as f64 / (STEPS - 1) as f64
    }

    /// The value at a step, but exactly 0 and 1 at the ends. The spline misses those where many events
    /// come before the first sample or after the last, and they must be in some phase.
    pub fn done(&self, step: usize) -> f64 {
        let nearness = |steps: usize| EDGE.saturating_sub(steps) as f64 / EDGE as f64;
        self.values[step] - self.values[0] * nearness(step)
            + (1.0 - self.values[STEPS - 1]) * nearness(STEPS - 1 - step)
    }

    /// The steps at which the rate changes by more than the scatter explains, with the first and last.
    pub fn corners(&self) -> Vec<usize> {
        // A value rests on about a thirtieth of the samples.
        let error = self.scatter / (self.samples / 30.0).max(1.0).sqrt();
        let tolerance = STRAIGHT.max(5.0 * error);
        let mut corners = vec![0, STEPS - 1];
        let mut at = 0;
        while let Some(&[from, to]) = corners.get(at..at + 2) {
            match self.farthest(from, to) {
                (step, away) if away > tolerance => corners.insert(at + 1, step),
                _ => at += 1,
            }
        }
        // The first cut of a stretch need not be at a corner.
        for at in (1..corners.len() - 1).rev() {
            if self.farthest(corners[at - 1], corners[at + 1]).1 <= tolerance {
                corners.remove(at);
            }
        }
        // A count cannot fall. Where the curve does, by chance, there is one pause.
        let rises = |from: usize, to: usize| self.done(to) > self.done(from);
        for at in (1..corners.len() - 1).rev() {
            if !rises(corners[at - 1], corners[at]) && !rises(corners[at], corners[at + 1]) {
                corners.remove(at);
            }
        }
        corners
    }

    /// The step that is farthest from the straight line between two, and how far.
    fn farthest(&self, from: usize, to: usize) -> (usize, f64) {
        let rise = (self.done(to) - self.done(from)) / (to - from) as f64;
        let away =
            |step: usize| (self.done(step) - self.done(from) - rise * (step - from) as f64).abs();
        let all = (from..to).map(|step| (step, away(step)));
        all.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((from, 0.0))
    }
}
