//! The answer. Its JSON keys are a promise; `docs/reference/json.md` describes each.

use anyhow::Result;
use laggard_checkpoint::{Level, Model, Schedule, Storage, single};
use laggard_report::checkpoints::Measured;
use serde::Serialize;

use super::failures::History;
use super::problem::Problem;

const FACTORS: [f64; 9] = [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0];
const NODE_FACTORS: [f64; 9] = [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0];

/// A schedule, and what it gives.
#[derive(Clone, Serialize)]
pub struct Plan {
    /// The share of the time that is useful.
    pub efficiency: f64,
    /// The computing time between checkpoints.
    pub interval_s: f64,
    /// For each level but the last, its checkpoints before each higher one.
    pub counts: Vec<u32>,
}

impl Plan {
    fn of(model: &Model, schedule: Schedule) -> Result<Self> {
        let efficiency = model.efficiency(&schedule)?;
        Ok(Self { efficiency, interval_s: schedule.interval, counts: schedule.counts })
    }

    /// `None` if the model has no possible schedule.
    pub fn best(model: &Model) -> Option<Self> {
        Self::of(model, model.best(None, None).ok()?).ok()
    }

    /// As the model takes it.
    pub fn schedule(&self) -> Schedule {
        Schedule { interval: self.interval_s, counts: self.counts.clone() }
    }
}

/// One level, as the model took it.
#[derive(Serialize)]
pub struct LevelRow {
    /// Of the failures that need it.
    pub rate_per_s: f64,
    /// How long a checkpoint stops the program.
    pub cost_s: f64,
    /// How long a restart takes.
    pub restart_s: f64,
    /// How much longer it takes to be durable, if it is written in the background.
    pub latency_s: Option<f64>,
    /// The computing time between two checkpoints of this level or a higher one.
    pub every_s: f64,
}

/// The best schedule if one thing were different.
#[derive(Serialize)]
pub struct Point {
    /// What that thing is multiplied by.
    pub factor: f64,
    /// The job's MTBF or the last level's cost, in seconds; or the nodes, if known.
    pub value: Option<f64>,
    /// That schedule.
    #[serde(flatten)]
    pub best: Plan,
    /// With the schedule of the answer.
    pub unchanged_efficiency: Option<f64>,
}

/// How the answer depends on what was given.
#[derive(Serialize)]
pub struct Sweeps {
    /// With more or fewer failures.
    pub failure_rate: Vec<Point>,
    /// With a slower or faster last level.
    pub cost: Vec<Point>,
    /// With more or fewer nodes.
    pub nodes: Vec<Point>,
}

/// A schedule, and what it is to be compared with.
#[derive(Serialize)]
pub struct Advice {
    /// The answer.
    #[serde(flatten)]
    pub plan: Plan,
    /// Cheapest first.
    pub levels: Vec<LevelRow>,
    /// The job's, if known.
    pub nodes: Option<f64>,
    /// What the run does.
    pub current: Option<Plan>,
    /// The answer's efficiency over that of `current`.
    pub gain: Option<f64>,
    /// The best, where the answer was given in part.
    pub best: Option<Plan>,
    /// Young's interval, for one level.
    pub young: Option<Plan>,
    /// Daly's, likewise.
    pub daly: Option<Plan>,
    /// The best if the program waited for its last level.
    pub synchronous: Option<Plan>,
    /// The run's levels.
    pub measured: Vec<Measured>,
    /// Where the rate came from, if from Slurm.
    pub sacct: Option<History>,
    /// If they were asked for.
    pub sweeps: Option<Sweeps>,
    /// What makes it less sure.
    pub warnings: Vec<String>,
}

impl Advice {
    /// Fails if the given interval or counts are impossible.
    pub fn on(problem: &Problem, with_sweeps: bool) -> Result<Self> {
        let Problem { model, interval, counts, .. } = problem;
        let schedule = model.best(*interval, counts.as_deref())?;
        let row = |(at, it): (usize, &Level)| LevelRow {
            rate_per_s: it.rate,
            cost_s: it.cost,
            restart_s: it.restart,
            latency_s: it.latency,
            every_s: schedule.interval * schedule.intervals(at),
        };
        let levels = model.levels().iter().enumerate().map(row).collect();
        let (plan, mut warnings) = (Plan::of(model, schedule)?, problem.warnings.clone());
        let current = problem.current.clone().and_then(|it| {
            let unknown = |why| warnings.push(format!("the gain over the run is unknown: {why}"));
            Plan::of(model, it).map_err(unknown).ok()
        });
        let [young, daly] = [single::young, single::daly].map(|rule| match model.levels() {
            [only] => Plan::of(model, Schedule { interval: rule(only), counts: Vec::new() }).ok(),
            _ => None,
        });
        Ok(Self {
            gain: current
                .as_ref()
                .map(|it| plan.efficiency / it.efficiency)
                .filter(|it| it.is_finite()),
            best: (interval.is_some() || counts.is_some()).then(|| Plan::best(model)).flatten(),
            synchronous: model.synchronous().as_ref().and_then(Plan::best),
            sweeps: with_sweeps.then(|| sweeps(problem, &plan.schedule())),
            nodes: problem.nodes,
            measured: problem.measured.clone(),
            sacct: problem.history.clone(),
            plan,
            levels,
            current,
            young,
            daly,
            warnings,
        })
    }
}

/// A point at which the model is impossible is left out.
fn sweeps(Problem { model, storage, nodes, .. }: &Problem, kept: &Schedule) -> Sweeps {
    let point = |factor, value, model: Model| {
        let unchanged_efficiency = model.efficiency(kept).ok();
        Some(Point { factor, value, best: Plan::best(&model)?, unchanged_efficiency })
    };
    let failing = |factor: f64| {
        let levels = model.levels().iter().map(|it| Level { rate: it.rate * factor, ..*it });
        Model::new(levels.collect()).ok()
    };
    let by_rate =
        |factor| failing(factor).and_then(|it| point(factor, Some(it.rate().recip()), it));
    let by_cost = |factor: f64| {
        let mut levels = model.levels().to_vec();
        let last = levels.last_mut()?;
        (last.cost, last.restart) = (last.cost * factor, last.restart * factor);
        last.latency = last.latency.map(|it| it * factor);
        let seconds = last.cost + last.latency.unwrap_or(0.0);
        point(factor, Some(seconds), Model::new(levels).ok()?)
    };
    let by_nodes = |factor: f64| {
        let count = nodes.map(|nodes| (nodes * factor).round().max(1.0));
        let factor = count.zip(*nodes).map_or(factor, |(count, nodes)| count / nodes);
        let larger = match storage {
            Some(storage) => Storage { nodes: count?, ..storage.clone() }.model().ok(),
            None => failing(factor),
        };
        point(factor, count, larger?)
    };
    let mut nodes: Vec<Point> = NODE_FACTORS.into_iter().filter_map(by_nodes).collect();
    nodes.dedup_by_key(|it| it.factor);
    Sweeps {
        failure_rate: FACTORS.into_iter().filter_map(by_rate).collect(),
        cost: FACTORS.into_iter().filter_map(by_cost).collect(),
        nodes,
    }
}
