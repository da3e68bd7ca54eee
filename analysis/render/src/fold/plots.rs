//! Folds on a page.

use laggard_bursts::Curve;
use laggard_studies::fold::Folding;

use super::words::{self, rate};
use crate::document::{Axis, Block, Mark, Section, Series, Unit};

const MOST_POINTS: usize = 500;
const MOST_LINES: usize = 12;

fn thinned<T>(all: &[T]) -> impl Iterator<Item = &T> {
    all.iter().step_by(all.len().div_ceil(MOST_POINTS).max(1))
}

fn along(values: &[f64], factor: f64) -> impl Iterator<Item = (f64, f64)> {
    values.iter().enumerate().step_by(3).map(move |(step, it)| (Curve::time(step), it * factor))
}

/// Each fold's curves and sampled lines.
pub fn section(Folding { folds, lines }: &Folding) -> Section {
    let (mut blocks, x) = (Vec::new(), Axis::new("time in an instance", Unit::Share));
    for fold in folds {
        let name = &fold.name;
        blocks.extend(words::blocks(fold));
        if !fold.counters.is_empty() {
            let counters = || fold.counters.iter().enumerate();
            let rates = counters().map(|(at, it)| {
                let mean = it.per_second.map(|mean| format!(", mean {}", rate(it, Some(mean))));
                let title = format!("{}{}", it.counter, mean.unwrap_or_default());
                Series::new(&title, Mark::Line, Some(at), along(&it.curve.slopes, 1.0))
            });
            let y = Axis::new("rate, as a multiple of its mean", Unit::Number);
            blocks.push(Block::plot(&format!("{name}: rates"), x.clone(), y, rates));
            let counts = counters().flat_map(|(at, it)| {
                let fit = format!("{}, fitted", it.counter);
                [
                    Series::new(&it.counter, Mark::Points, Some(at), thinned(&it.points).copied()),
                    Series::new(&fit, Mark::Line, Some(at), along(&it.curve.values, 1.0)),
                ]
            });
            let y = Axis::new("of the count, so far", Unit::Share);
            blocks.push(Block::plot(&format!("{name}: folded samples"), x.clone(), y, counts));
        }
        let all = fold.sampled_lines.iter().map(|it| it.1);
        let mut counts = std::collections::BTreeMap::new();
        all.for_each(|line| *counts.entry(line).or_insert(0usize) += 1);
        let mut ranked: Vec<u32> = counts.keys().copied().collect();
        ranked.sort_by_key(|line| std::cmp::Reverse(counts[line]));
        ranked.truncate(MOST_LINES);
        let mut shown: Vec<_> =
            thinned(&fold.sampled_lines).filter(|it| ranked.contains(&it.1)).collect();
        shown.sort_by(|a, b| a.0.total_cmp(&b.0));
        if !shown.is_empty() {
            let points = shown.iter().map(|it| (it.0, lines[it.1 as usize].as_str()));
            let series = Series::new("samples", Mark::Points, Some(0), points);
            blocks.push(Block::plot(
                &format!("{name}: source lines"),
                x.clone(),
                Axis::new("", Unit::Text),
                [series],
            ));
        }
    }
    Section { id: "folding", title: "Folding", blocks }
}
