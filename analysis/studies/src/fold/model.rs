//! A folded region or cluster. The JSON keys are a promise; `docs/reference/json.md` describes each.

use laggard_bursts::{Curve, Label};
use laggard_run::source::OURS;
use serde::Serialize;

use crate::bursts::summary::{Place, commonest};

/// Fewer samples make no curve.
pub const FEWEST_SAMPLES: usize = 20;
/// Lines are told for this many parts of an instance, if each then has some samples.
const PARTS: usize = 20;
const SAMPLES_IN_A_PART: usize = 8;
/// A line with less of a part, or fewer samples in it, may lead by chance.
const LEADING_SHARE: f64 = 0.4;
const LEADING_SAMPLES: f64 = 3.0;

/// The instances of a region or cluster, projected onto one.
#[derive(Default, Serialize)]
pub struct Fold {
    /// The region's or cluster's.
    pub name: String,
    /// Those that were folded. A CSV file does not say.
    pub instances: Option<usize>,
    /// Those left out for their length.
    pub unusual_instances: Option<usize>,
    /// In the folded ones.
    pub samples: usize,
    /// Their mean length.
    pub mean_ns: Option<u64>,
    /// Those with enough samples for a curve.
    pub counters: Vec<Counter>,
    /// In order of time.
    pub lines: Vec<Stretch>,
    /// What the user should know.
    pub notes: Vec<String>,
    /// Each sample's fraction of the time, and its line.
    #[serde(skip)]
    pub sampled_lines: Vec<(f64, u32)>,
}

/// One event along a fold.
#[derive(Serialize)]
pub struct Counter {
    /// The event's name.
    pub counter: String,
    /// Those that the curve is fitted to.
    pub samples: usize,
    /// Its mean rate.
    pub per_second: Option<f64>,
    /// The samples' root mean square distance from the curve.
    pub scatter: f64,
    /// In order of time.
    pub phases: Vec<Phase>,
    /// The share of the count that is done, over the share of the time.
    #[serde(skip)]
    pub curve: Curve,
    /// The samples, on the same axes.
    #[serde(skip)]
    pub points: Vec<(f64, f64)>,
}

/// A part of the time with one rate.
#[derive(Serialize)]
pub struct Phase {
    /// A fraction of the instance.
    pub from: f64,
    /// Likewise.
    pub to: f64,
    /// Its rate over the mean.
    pub relative: f64,
    /// Its rate.
    pub per_second: Option<f64>,
    /// The program's line with most samples in it.
    pub line: Option<String>,
}

/// A part of the time in which one line had most samples.
#[derive(Serialize)]
pub struct Stretch {
    /// A fraction of the instance.
    pub from: f64,
    /// Likewise.
    pub to: f64,
    /// That line.
    pub line: String,
    /// Its part of the samples.
    pub share: f64,
}

impl Fold {
    /// The lines with most samples in a part of the time, most first.
    fn main_lines(&self, from: f64, to: f64, names: &[String]) -> impl Iterator<Item = Place> {
        let within = self.sampled_lines.iter().filter(|it| (from..=to).contains(&it.0));
        commonest(1, within.map(|it| (0, it.1)), names).into_iter().flatten()
    }

    /// Call once `sampled_lines` is whole. Each point has a weight.
    pub(super) fn add_counter(
        &mut self,
        counter: &str,
        points: Vec<((f64, f64), f64)>,
        per_second: Option<f64>,
        names: &[String],
    ) {
        if points.len() < FEWEST_SAMPLES {
            let count = points.len();
            return self.notes.push(format!(
                "{counter} has no curve: that needs {FEWEST_SAMPLES} samples from instances in which it occurred, and it has {count}."
            ));
        }
        let (points, weights): (Vec<_>, Vec<_>) = points.into_iter().unzip();
        if Curve::worth(&weights) < FEWEST_SAMPLES as f64 / 2.0 {
            return self.notes.push(format!(
                "{counter} has no curve: nearly all of it is in a few instances, which have too few samples."
            ));
        }
        let curve = Curve::fit_weighted(&points, &weights);
        let phase = |corners: &[usize]| {
            let [from, to] = [corners[0], corners[1]].map(Curve::time);
            let relative =
                ((curve.done(corners[1]) - curve.done(corners[0])) / (to - from)).max(0.0);
            let line = self.main_lines(from, to, names).map(|it| it.name).find(|it| it != OURS);
            Phase { from, to, relative, per_second: per_second.map(|mean| mean * relative), line }
        };
        let phases = curve.corners().windows(2).map(phase).collect();
        let (counter, samples, scatter) = (counter.into(), points.len(), curve.scatter);
        self.counters.push(Counter {
            counter,
            samples,
            per_second,
            scatter,
            phases,
            curve,
            points,
        });
    }

    /// Neighbouring parts in which the same line leads, or none does, are one stretch.
    pub(super) fn add_lines(&mut self, names: &[String]) {
        let parts = (self.sampled_lines.len() / SAMPLES_IN_A_PART).clamp(1, PARTS);
        let part_of = |x: f64| ((x * parts as f64) as usize).min(parts - 1) as Label;
        let places =
            commonest(parts, self.sampled_lines.iter().map(|it| (part_of(it.0), it.1)), names);
        let mut counts = vec![0.0; parts];
        self.sampled_lines.iter().for_each(|it| counts[part_of(it.0) as usize] += 1.0);
        let leaders = places.iter().zip(counts).map(|(places, count)| {
            let leads = |it: &&Place| it.share >= LEADING_SHARE.max(LEADING_SAMPLES / count);
            places.first().filter(leads).map(|it| &it.name)
        });
        let mains: Vec<_> = leaders.zip(0..).collect();
        let stretches = mains.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
            let [from, to] =
                [same[0].1, same[0].1 + same.len()].map(|part| part as f64 / parts as f64);
            let Place { name: line, share } = self.main_lines(from, to, names).next()?;
            Some(Stretch { from, to, line, share })
        });
        let mut lines: Vec<Stretch> = stretches.collect();
        // A part may have had too few samples for the line that leads on both sides of it.
        lines.dedup_by(|next, last| {
            let is_same = next.line == last.line && next.share.min(last.share) >= LEADING_SHARE;
            let joins = is_same && next.from == last.to;
            if let Some(both) =
                joins.then(|| self.main_lines(last.from, next.to, names).next()).flatten()
            {
                (last.to, last.share) = (next.to, both.share);
            }
            joins
        });
        self.lines = lines;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_lead_by_chance_make_one_stretch() {
        let names: Vec<String> = (0..50).map(|it| it.to_string()).collect();
        let sample =
            |at: u32| ((f64::from(at) + 0.5) / 400.0, if at < 100 { 0 } else { at % 49 + 1 });
        let mut fold = Fold { sampled_lines: (0..400).map(sample).collect(), ..Fold::default() };
        fold.add_lines(&names);
        let found: Vec<_> = fold.lines.iter().map(|it| (it.to, it.share > 0.9)).collect();
        assert_eq!(found, [(0.25, true), (1.0, false)]);
    }

    #[test]
    fn a_part_with_few_samples_does_not_divide_a_line() {
        let kept = (0..400).filter(|at| !(202..220).contains(at));
        let sampled_lines = kept.map(|at| ((f64::from(at) + 0.5) / 400.0, 0)).collect();
        let mut fold = Fold { sampled_lines, ..Fold::default() };
        fold.add_lines(&["only".into()]);
        assert_eq!(fold.lines.iter().map(|it| (it.from, it.to)).collect::<Vec<_>>(), [(0.0, 1.0)]);
    }
}
