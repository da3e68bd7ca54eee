//! A folded region or cluster. The JSON keys are a promise; `docs/bursts.md` describes each.

use laggard_bursts::{Curve, Label};
use serde::Serialize;

use crate::bursts::summary::commonest;

/// Fewer samples make no curve.
pub const FEWEST_SAMPLES: usize = 20;
/// Lines are told for this many parts of an instance, if each then has some samples.
const PARTS: usize = 20;
const SAMPLES_IN_A_PART: usize = 8;

#[derive(Default, Serialize)]
pub struct Fold {
    pub name: String,
    pub instances: Option<usize>,
    pub unusual_instances: Option<usize>,
    pub samples: usize,
    pub mean_ns: Option<u64>,
    pub counters: Vec<Counter>,
    pub lines: Vec<Stretch>,
    pub notes: Vec<String>,
    /// Each sample's fraction of the time, and its line.
    #[serde(skip)]
    pub sampled_lines: Vec<(f64, u32)>,
}

#[derive(Serialize)]
pub struct Counter {
    pub counter: String,
    pub samples: usize,
    pub per_second: Option<f64>,
    pub scatter: f64,
    pub phases: Vec<Phase>,
    #[serde(skip)]
    pub curve: Curve,
    #[serde(skip)]
    pub points: Vec<(f64, f64)>,
}

/// A part of the time with one rate.
#[derive(Serialize)]
pub struct Phase {
    pub from: f64,
    pub to: f64,
    pub relative: f64,
    pub per_second: Option<f64>,
    pub line: Option<String>,
}

/// A part of the time in which one line had most samples.
#[derive(Serialize)]
pub struct Stretch {
    pub from: f64,
    pub to: f64,
    pub line: String,
    pub share: f64,
}

impl Fold {
    /// The line with most samples in a part of the time, and its share of them.
    fn main_line(&self, from: f64, to: f64, names: &[String]) -> Option<(String, f64)> {
        let within = self.sampled_lines.iter().filter(|it| (from..=to).contains(&it.0));
        let place = commonest(1, within.map(|it| (0, it.1)), names).pop()?.into_iter().next()?;
        Some((place.name, place.share))
    }

    /// Call once `sampled_lines` is whole.
    pub fn add_counter(
        &mut self,
        counter: &str,
        points: Vec<(f64, f64)>,
        per_second: Option<f64>,
        names: &[String],
    ) {
        if points.len() < FEWEST_SAMPLES {
            let count = points.len();
            return self.notes.push(format!(
                "{counter} has no curve: {count} samples are in instances that counted any."
            ));
        }
        let curve = Curve::fit(&points);
        let phase = |corners: &[usize]| {
            let [from, to] = [corners[0], corners[1]].map(Curve::time);
            let relative =
                ((curve.values[corners[1]] - curve.values[corners[0]]) / (to - from)).max(0.0);
            let line = self.main_line(from, to, names).map(|it| it.0);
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

    /// Neighbouring parts with the same main line are one stretch.
    pub fn add_lines(&mut self, names: &[String]) {
        let parts = (self.sampled_lines.len() / SAMPLES_IN_A_PART).clamp(1, PARTS);
        let part_of = |x: f64| ((x * parts as f64) as usize).min(parts - 1) as Label;
        let places =
            commonest(parts, self.sampled_lines.iter().map(|it| (part_of(it.0), it.1)), names);
        let mains: Vec<_> =
            places.iter().map(|it| it.first().map(|it| &it.name)).zip(0..).collect();
        let stretches = mains.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
            let [from, to] =
                [same[0].1, same[0].1 + same.len()].map(|part| part as f64 / parts as f64);
            let (line, share) = self.main_line(from, to, names)?;
            Some(Stretch { from, to, line, share })
        });
        self.lines = stretches.collect();
    }
}
