//! The plots of `laggard checkpoint`, and the section on checkpoints in a run's page.

use laggard_checkpoint::{Level, Model, Schedule};
use laggard_report::checkpoints::Measured;
use laggard_studies::checkpoint::{Advice, Plan, Point};

use super::words;
use crate::document::Unit::*;
use crate::document::{Axis, Block, Mark, Section, Series};

fn section(blocks: Vec<Block>) -> Section {
    Section { id: "checkpoints", title: "Checkpoints", blocks }
}

fn efficiency(title: &str, x: &str, series: impl IntoIterator<Item = Series>) -> Block {
    Block::plot(title, Axis::new(x, Number).log_if(true), Axis::new("Efficiency", Share), series)
}

/// A run does not know its failures, so one level's advice is plotted against them.
pub fn of_run(levels: &[Measured]) -> Option<Section> {
    let mut blocks = vec![words::measured(levels.first().map(|_| levels)?)];
    if let &[Measured { overhead_s: Some(cost), latency_s: latency, restart_s, .. }] = levels {
        let restart = restart_s.unwrap_or(cost + latency.unwrap_or(0.0));
        let plan = |hours: f64| {
            let model =
                Model::new(vec![Level { rate: 1.0 / 3600.0 / hours, cost, restart, latency }]);
            Some((hours, Plan::best(&model.ok()?)?))
        };
        let plans: Vec<_> = (0..=12).filter_map(|power| plan(2f64.powi(power))).collect();
        let (x, y) = ("The job's MTBF, in hours", Axis::new("Seconds", Number).log_if(true));
        let series = |value: fn(&Plan) -> f64| {
            [Series::new(
                "The best",
                Mark::Path,
                Some(0),
                plans.iter().map(|it| (it.0, value(&it.1))),
            )]
        };
        let axis = Axis::new(x, Number).log_if(true);
        blocks.push(Block::plot("The best interval", axis, y, series(|it| it.interval_s)));
        blocks.push(efficiency("Its efficiency", x, series(|it| it.efficiency)));
    }
    blocks.push(Block::Empty {
        why: "The best schedule and its gain depend on how often the job fails.",
        command: "laggard checkpoint RUN --mtbf 36h --html advice.html",
    });
    Some(section(blocks))
}

/// The schedules, with the efficiency around them under `model`.
pub fn of_advice(it: &Advice, model: &Model) -> Section {
    let mut blocks = words::blocks(it);

    // Thirty times each way, and on to every schedule that is marked.
    let around = (it.plan.interval_s / 30.0, it.plan.interval_s * 30.0);
    let (least, most) = words::plans(it)
        .fold(around, |(a, b), (_, it)| (a.min(it.interval_s), b.max(it.interval_s)));
    let curve = (0..=80).map(|step| {
        let interval = least * (most / least).powf(f64::from(step) / 80.0);
        (interval, model.efficiency(&Schedule { interval, ..it.plan.schedule() }).ok())
    });
    let marks = words::plans(it).zip(1..).map(|((name, it), look)| {
        Series::new(name, Mark::Points, Some(look), [(it.interval_s, it.efficiency)])
    });
    let series =
        [Series::new("With these counts", Mark::Line, Some(0), curve)].into_iter().chain(marks);
    blocks.push(efficiency("The interval", "Seconds of computing between checkpoints", series));

    let mut sweep = |title: &str, x: &str, points: &[Point], at: fn(&Point) -> f64| {
        let best = points.iter().map(|it| (at(it), it.best.efficiency));
        let unchanged = points.iter().map(|it| (at(it), it.unchanged_efficiency));
        let series = [
            Series::new("The best for each", Mark::Path, Some(0), best),
            Series::new("This schedule, unchanged", Mark::Path, Some(1), unchanged),
        ];
        blocks.push(efficiency(title, x, series));
    };
    if let Some(sweeps) = &it.sweeps {
        let nodes = if it.nodes.is_some() { "Nodes" } else { "Times the present nodes" };
        sweep("More failures", "Times the present rate", &sweeps.failure_rate, |it| it.factor);
        sweep("A slower last level", "Times its present cost", &sweeps.cost, |it| it.factor);
        sweep("More nodes", nodes, &sweeps.nodes, |it| it.value.unwrap_or(it.factor));
    }

    section(blocks)
}
