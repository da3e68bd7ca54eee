//! The detectors that follow one of a node's metrics.
//!
//! A run of unusual samples is learnt as one sample, so a spike does not widen what is usual, while
//! something frequent does. A run as long as the warm-up replaces all that was learnt.

use std::collections::VecDeque;

/// The samples of a new level, and the most of the level before it.
const NEW: usize = 5;
const OLD: usize = 50;
/// What makes the median absolute deviation of Gaussian noise its standard deviation.
const MAD_TO_SIGMA: f64 = 1.4826;

/// An unusual value.
pub(crate) struct Outlier {
    pub value: f64,
    pub usual: f64,
    /// How many samples ago it was.
    pub age: usize,
}

/// The samples of the present run of unusual ones.
#[derive(Default)]
struct Episode(Vec<f64>);

enum Lesson {
    Nothing,
    One,
    Afresh(Vec<f64>),
}

impl Episode {
    fn follow(&mut self, value: f64, is_unusual: bool, warmup: usize) -> Lesson {
        match is_unusual {
            true => self.0.push(value),
            false => self.0.clear(),
        }
        match self.0.len() {
            0 | 1 => Lesson::One,
            length if length < warmup => Lesson::Nothing,
            _ => Lesson::Afresh(std::mem::take(&mut self.0)),
        }
    }
}

/// The quantiles of the latest samples.
#[derive(Default)]
pub(crate) struct Quantiles {
    latest: VecDeque<f64>,
    sorted: Vec<f64>,
    episode: Episode,
}

impl Quantiles {
    /// A value is unusual if it lies a margin beyond the `share` of samples at either end.
    pub fn see(
        &mut self,
        value: f64,
        share: f64,
        margin: impl Fn(f64) -> f64,
        (warmup, history): (usize, usize),
    ) -> Option<Outlier> {
        let count = self.sorted.len();
        let outlier = (count >= warmup).then(|| {
            let skipped = ((share * count as f64).ceil() as usize).min((count - 1) / 2);
            let usual = value.clamp(self.sorted[skipped], self.sorted[count - 1 - skipped]);
            ((value - usual).abs() > margin(usual)).then_some(Outlier { value, usual, age: 0 })
        });
        let outlier = outlier.flatten();
        match self.episode.follow(value, outlier.is_some(), warmup) {
            Lesson::Nothing => {}
            Lesson::One => self.learn(value, history),
            Lesson::Afresh(values) => {
                *self = Self::default();
                values.into_iter().for_each(|value| self.learn(value, history));
            }
        }
        outlier
    }

    fn learn(&mut self, value: f64, history: usize) {
        self.latest.push_back(value);
        self.sorted.insert(self.sorted.partition_point(|it| *it < value), value);
        if self.latest.len() > history
            && let Some(oldest) = self.latest.pop_front()
        {
            self.sorted.remove(self.sorted.partition_point(|it| *it < oldest));
        }
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// The level of the last few samples, against the level before.
#[derive(Default)]
pub(crate) struct Levels {
    latest: VecDeque<f64>,
    seen: usize,
}

impl Levels {
    /// A change is found once, when all of the last few samples show it.
    pub fn see(
        &mut self,
        value: f64,
        sigmas: f64,
        margin: impl Fn(f64) -> f64,
        warmup: usize,
    ) -> Option<Outlier> {
        self.latest.push_back(value);
        self.latest.drain(..self.latest.len().saturating_sub(OLD + NEW));
        self.seen += 1;
        let old = self.latest.len().checked_sub(NEW).filter(|&old| old >= NEW)?;
        if self.seen < warmup + NEW {
            return None;
        }
        let (before, after) = (|| self.latest.range(..old), || self.latest.range(old..));
        let usual = median(before().copied());
        let deviation = MAD_TO_SIGMA * median(before().map(|it| (it - usual).abs()));
        let (value, least) = (median(after().copied()), margin(usual).max(sigmas * deviation));
        after().all(|it| (it - usual) * (value - usual).signum() > least).then_some(())?;
        self.latest.drain(..old);
        Some(Outlier { value, usual, age: NEW - 1 })
    }
}

/// A running mean and variance, by Welford's method, in which old samples fade.
#[derive(Default)]
pub(crate) struct Moments {
    count: usize,
    mean: f64,
    variance: f64,
    episode: Episode,
}

impl Moments {
    /// A value is unusual from `sigmas` deviations and a margin. It is judged before it is learnt.
    pub fn see(
        &mut self,
        value: f64,
        sigmas: f64,
        margin: impl Fn(f64) -> f64,
        (warmup, history): (usize, usize),
    ) -> Option<Outlier> {
        let (usual, reach) = (self.mean, margin(self.mean).max(sigmas * self.variance.sqrt()));
        let is_unusual = self.count >= warmup && (value - usual).abs() > reach;
        match self.episode.follow(value, is_unusual, warmup) {
            Lesson::Nothing => {}
            Lesson::One if is_unusual => {
                self.learn(value.clamp(usual - reach, usual + reach), history)
            }
            Lesson::One => self.learn(value, history),
            Lesson::Afresh(values) => {
                *self = Self::default();
                values.into_iter().for_each(|value| self.learn(value, history));
            }
        }
        is_unusual.then_some(Outlier { value, usual, age: 0 })
    }

    fn learn(&mut self, value: f64, history: usize) {
        self.count = (self.count + 1).min(history);
        let (weight, step) = (1.0 / self.count as f64, value - self.mean);
        self.mean += weight * step;
        self.variance = (1.0 - weight) * (self.variance + weight * step * step);
    }
}
