//! From a node's samples and its processes' anomalies to its state.

use std::collections::VecDeque;

use crate::series::{Levels, Moments, Outlier, Quantiles};
use crate::windows::Period;
use crate::{Detector, Metric, Options};

/// The samples that a verdict can look back on.
const KEPT: usize = 128;
/// A resource is overloaded from this use.
const OVERLOADED: f64 = 0.8;
/// A kind of observation decides the state from this share of all, if it has over twice the other's.
const DECISIVE: f64 = 0.01;

/// What a node did in one period.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// When.
    pub period: Period,
    /// By [`Metric`].
    pub values: [Option<f64>; Metric::ALL.len()],
    /// The share of the links' speed that was used, in the busier direction.
    pub network_use: Option<f64>,
}

/// An unusual value of a metric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    /// What found it.
    pub detector: Detector,
    /// `None` for efficiency: the share of busy CPU time for each watt.
    pub metric: Option<Metric>,
    /// When.
    pub period: Period,
    /// What it was.
    pub value: f64,
    /// The nearest usual value.
    pub usual: f64,
}

impl Observation {
    /// Less of any resource is good, and so is more efficiency.
    pub fn is_good(&self) -> bool {
        (self.value < self.usual) == self.metric.is_some()
    }

    /// Whether a stall of the program would look like this.
    pub fn is_lull(&self) -> bool {
        self.value < self.usual
            && self.metric.is_none_or(|it| matches!(it, Metric::Cpu | Metric::Power))
    }
}

/// How a node differs from the usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Mostly for the better.
    Good,
    /// Mostly for the worse.
    Bad,
    /// Neither prevails.
    Mixed,
}

impl State {
    /// The spelling in tables.
    pub fn name(self) -> &'static str {
        ["good", "bad", "mixed"][self as usize]
    }
}

/// A node's state in a period.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// Its state.
    pub state: State,
    /// The overloaded resource. A busy CPU is named last, since a computing node always has one.
    pub resource: Option<Metric>,
    /// The mean of its samples.
    pub load: Sample,
}

/// A sample, and how many observations of it were made, good and bad.
struct Judged {
    sample: Sample,
    counts: [u32; 3],
}

/// Runs a node's detectors, and weighs what they and the processes' find.
pub struct Reasoner {
    options: Options,
    quantiles: [Quantiles; Metric::ALL.len()],
    levels: [Levels; Metric::ALL.len()],
    efficiency: Moments,
    latest: VecDeque<Judged>,
}

impl Reasoner {
    /// One that has seen nothing.
    pub fn new(options: &Options) -> Self {
        let (quantiles, levels, efficiency, latest) = Default::default();
        let options = Options { history: options.history.max(options.warmup), ..options.clone() };
        Self { options, quantiles, levels, efficiency, latest }
    }

    /// Takes the next sample, and returns what is unusual.
    pub fn see(&mut self, sample: Sample) -> Vec<Observation> {
        let Self { options, quantiles, levels, efficiency, latest } = self;
        let memory = (options.warmup, options.history);
        // No energy at all is a sensor that has not moved on.
        let known = |metric: Metric| {
            sample.values[metric as usize]
                .filter(|it| it.is_finite() && (metric != Metric::Power || *it > 0.0))
        };
        let mut results: Vec<(Detector, Option<Metric>, Option<Outlier>)> = Vec::new();
        for (metric, value) in Metric::ALL.into_iter().filter_map(|it| Some((it, known(it)?))) {
            let margin = |usual| options.margin * metric.margin(usual);
            if options.has(Detector::Quantile) && options.quantile_metrics.contains(&metric) {
                let found = quantiles[metric as usize].see(value, options.quantile, margin, memory);
                results.push((Detector::Quantile, Some(metric), found));
            }
            if options.has(Detector::Change) && options.change_metrics.contains(&metric) {
                let found =
                    levels[metric as usize].see(value, options.change_sigmas, margin, memory.0);
                results.push((Detector::Change, Some(metric), found));
            }
        }
        if let (Some(cpu), Some(watts)) = (known(Metric::Cpu), known(Metric::Power))
            && options.has(Detector::Efficiency)
        {
            // On an idle node, a few ticks of the kernel's clock would be a great change.
            let margin = |usual: f64| options.margin * (usual / 4.0).max(0.1 / watts);
            let found = efficiency.see(cpu / watts, options.efficiency_sigmas, margin, memory);
            results.push((Detector::Efficiency, None, found));
        }
        latest.drain(..(latest.len() + 1).saturating_sub(KEPT));
        latest.push_back(Judged { sample, counts: [results.len() as u32, 0, 0] });
        let observe = |(detector, metric, found): (_, _, Option<Outlier>)| {
            let Outlier { value, usual, age } = found?;
            let judged = latest.iter_mut().rev().nth(age)?;
            let it = Observation { detector, metric, period: judged.sample.period, value, usual };
            judged.counts[if it.is_good() { 1 } else { 2 }] += 1;
            Some(it)
        };
        results.into_iter().filter_map(observe).collect()
    }

    /// The state in a period in which the node's processes found `slowdowns` anomalies of their own.
    /// `None` if nothing was unusual.
    pub fn verdict(&self, period: Period, slowdowns: u32) -> Option<Verdict> {
        let is_within =
            |it: &&Judged| it.sample.period.0 < period.1 && period.0 < it.sample.period.1;
        let within = || self.latest.iter().filter(is_within);
        let [all, good, bad] = [(0, slowdowns), (1, 0), (2, slowdowns)]
            .map(|(at, more)| f64::from(within().map(|it| it.counts[at]).sum::<u32>() + more));
        let prevails = |count: f64, other: f64| count > 2.0 * other && count >= DECISIVE * all;
        let state = match () {
            () if good + bad == 0.0 => return None,
            () if prevails(bad, good) || slowdowns > 0 && good == 0.0 => State::Bad,
            () if prevails(good, bad) => State::Good,
            () => State::Mixed,
        };
        let mean = |value: &dyn Fn(&Sample) -> Option<f64>| {
            let known: Vec<f64> = within().filter_map(|it| value(&it.sample)).collect();
            (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
        };
        let values = Metric::ALL.map(|metric| mean(&|it| it.values[metric as usize]));
        let load = Sample { period, values, network_use: mean(&|it| it.network_use) };
        let is_overloaded = |metric: &Metric| {
            let used = if *metric == Metric::Network {
                load.network_use
            } else {
                values[*metric as usize]
            };
            used > Some(OVERLOADED)
        };
        let resources = [Metric::Io, Metric::Network, Metric::Memory, Metric::Cpu];
        Some(Verdict { state, resource: resources.into_iter().find(is_overloaded), load })
    }
}
