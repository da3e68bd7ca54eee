//! Clusters on a page.

use anyhow::Result;
use laggard_bursts::{Label, NOISE};
use laggard_studies::bursts::{self, Bursts, Clustering, DURATION, Summary};
use serde_json::json;

use crate::document::{Axis, Block, Mark, Section, Series, Unit};

/// The clusters that get a look of their own, and the points of each.
const MOST_SERIES: usize = 12;
const MOST_POINTS: usize = 400;

/// How to show a dimension's values.
pub fn axis_of(axis: &bursts::Axis, is_in_ns: bool) -> Axis {
    let unit = match &*axis.dimension.key() {
        DURATION if is_in_ns => Unit::Ns,
        "on_cpu" => Unit::Share,
        _ => Unit::Number,
    };
    Axis::new(&axis.dimension.name, unit).log_if(axis.log_offset == Some(0.0))
}

/// `y` against `x`, with a series for each cluster.
fn scatter(clustering: &Clustering, x: impl Fn(usize) -> f64, y: &[f64]) -> Vec<Series> {
    let mut groups = vec![Vec::new(); MOST_SERIES.min(clustering.eps.len()) + 1];
    for &row in &clustering.rows {
        let label = clustering.labels[row as usize];
        groups[if label < MOST_SERIES as Label { (label - NOISE) as usize } else { 0 }]
            .push(row as usize);
    }
    let rest =
        if clustering.eps.len() > MOST_SERIES { "noise and small clusters" } else { "noise" };
    let series = groups.iter().enumerate().filter(|it| !it.1.is_empty()).map(|(at, rows)| {
        let name = at.checked_sub(1).map_or(rest.into(), |it| format!("cluster {it}"));
        let rows = rows.iter().step_by(rows.len().div_ceil(MOST_POINTS));
        Series::new(&name, Mark::Points, at.checked_sub(1), rows.map(|&row| (x(row), y[row])))
    });
    series.collect()
}

/// The clusters, plotted and listed.
pub fn section(bursts: &Bursts, clustering: &Clustering, summary: &Summary) -> Result<Section> {
    use Unit::*;
    let mut blocks = super::words::blocks(summary);
    let (first, others) = (&clustering.space.0[0], &clustering.space.0[1..]);
    let y = first.dimension.values(bursts)?;
    for other in others {
        let (title, x) = (
            format!("Bursts by {} and {}", first.dimension.name, other.dimension.name),
            other.dimension.values(bursts)?,
        );
        let series = scatter(clustering, |row| x[row], &y);
        blocks.push(Block::plot(
            &title,
            axis_of(other, bursts.is_in_ns),
            axis_of(first, bursts.is_in_ns),
            series,
        ));
    }
    if others.is_empty() || !bursts.time.is_empty() {
        let unit = if bursts.start_ns.is_empty() { Number } else { Ns };
        let x = Axis::new(if bursts.time.is_empty() { "row" } else { "start" }, unit);
        let series =
            scatter(clustering, |row| bursts.time.get(row).copied().unwrap_or(row as f64), &y);
        blocks.push(Block::plot("Bursts in order", x, axis_of(first, bursts.is_in_ns), series));
    }
    let rates = summary.clusters.iter().flat_map(|it| {
        it.per_second.iter().map(|(name, rate)| {
            let unit = if laggard_studies::key(name) == "task_clock" { " (ns)" } else { "" };
            json!([it.cluster, format!("{name}{unit}"), it.means.get(name), rate])
        })
    });
    let columns =
        [("Cluster", Count), ("Counter", Text), ("In a burst", Number), ("Per second", Number)];
    blocks.push(Block::table("Rates", &columns, rates));

    let stacks = summary.clusters.iter().take(MOST_SERIES).filter_map(|it| {
        let stack = it.cpi_stack.as_ref()?;
        Some((
            format!("cluster {}", it.cluster),
            [Some(stack.other), stack.frontend, stack.backend],
        ))
    });
    let stacks: Vec<_> = stacks.collect();
    if !stacks.is_empty() {
        let parts = ["the rest", "front-end stalls", "back-end stalls"].into_iter().enumerate();
        let series = parts.map(|(at, name)| {
            Series::new(
                name,
                Mark::Bars,
                Some(at),
                stacks.iter().map(|it| (it.1[at], it.0.as_str())),
            )
        });
        let x = Axis::new("cycles for each instruction", Number);
        blocks.push(Block::plot("CPI stack", x, Axis::new("", Text), series));
    }
    Ok(Section { id: "bursts", title: "Bursts", blocks })
}
