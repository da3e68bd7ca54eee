//! Folds in words and tables, and their curves as CSV.

use std::fmt::Write;

use laggard_bursts::Curve;
use laggard_studies::fold::{Counter, Fold};
use laggard_units::{duration, number};
use laggard_words::{Grid, abridge, beside, csv_field, plural};
use serde_json::json;

use crate::document::{self, Block, Layout, Row, Table, Unit};

const PHASES: Grid = Grid { names: 14, figures: &[12, 12, 0] };
const LINES: Grid = Grid { names: 14, figures: &[5, 0] };

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const COLUMNS: usize = 50;

fn part(from: f64, to: f64) -> String {
    format!("  {:>3.0}% to {:>3.0}%", from * 100.0, to * 100.0)
}

/// `task-clock` counts nanoseconds, so its rate is a share of the time, which a fit may overshoot.
pub fn rate(counter: &Counter, per_second: Option<f64>) -> String {
    match per_second {
        Some(rate) if counter.counter == "task-clock" => {
            format!("{:.0}% on CPU", (rate / 1e7).min(100.0))
        }
        Some(rate) => format!("{}/s", number(rate)),
        None => String::new(),
    }
}

fn sparkline(slopes: &[f64]) -> String {
    let means: Vec<f64> = slopes
        .chunks(slopes.len() / COLUMNS)
        .map(|it| it.iter().sum::<f64>() / it.len() as f64)
        .collect();
    // A steady rate is half high, and not a magnified wobble.
    let top = means.iter().copied().fold(1.75, f64::max);
    means.iter().map(|it| LEVELS[(it / top * 7.0).round() as usize]).collect()
}

/// One fold, as `laggard fold` prints it.
pub fn render(fold: &Fold) -> String {
    document::text(&blocks(fold))
}

pub fn blocks(fold: &Fold) -> Vec<Block> {
    let mut blocks = vec![Block::note(&lead(fold))];
    blocks.extend(fold.counters.iter().map(phases));
    blocks.extend((!fold.lines.is_empty()).then(|| lines(fold)));
    blocks.extend(Block::notes(&fold.notes));
    blocks
}

fn lead(fold: &Fold) -> String {
    let mut lead = format!("{}: {}", fold.name, plural(fold.samples as u64, "sample"));
    if let (Some(instances), Some(mean_ns)) = (fold.instances, fold.mean_ns) {
        let _ =
            write!(lead, " from {} of {}", plural(instances as u64, "instance"), duration(mean_ns));
    }
    if let Some(count @ 1..) = fold.unusual_instances {
        let _ = write!(lead, ", without {count} of unusual length");
    }
    lead
}

fn phases(counter: &Counter) -> Block {
    let rows = counter.phases.iter().map(|it| {
        let (relative, line) = (format!("{:.2} x mean", it.relative), it.line.as_deref());
        let line = abridge(line.unwrap_or(""), 36);
        Row::new(json!([part(it.from, it.to), rate(counter, it.per_second), relative, line]))
    });
    let heading =
        format!("  {}\n", beside(&counter.counter, 27, &sparkline(&counter.curve.slopes)));
    let columns = ["Phase", "Rate", "Relative", "Mostly in"].map(|it| (it, Unit::Text));
    Table::new(&counter.counter, &columns, rows).laid_out(Layout::headed(PHASES, heading))
}

fn lines(fold: &Fold) -> Block {
    let rows = fold.lines.iter().map(|it| {
        let share = format!("{:.0}%", it.share * 100.0);
        Row::new(json!([part(it.from, it.to), share, abridge(&it.line, 56)]))
    });
    let (title, columns) = ("Most samples, and their share", ["Part", "Share", "Line"]);
    Table::new(title, &columns.map(|it| (it, Unit::Text)), rows)
        .laid_out(Layout::headed(LINES, format!("  {title}\n")))
}

/// A row for each point of each curve.
pub fn csv(folds: &[Fold]) -> String {
    let mut out = String::from("name,counter,x,y,relative,per_second\n");
    for (fold, counter) in
        folds.iter().flat_map(|fold| fold.counters.iter().map(move |it| (fold, it)))
    {
        let (name, event) = (csv_field(&fold.name), csv_field(&counter.counter));
        for (step, (y, slope)) in counter.curve.values.iter().zip(&counter.curve.slopes).enumerate()
        {
            let rate =
                counter.per_second.map_or(String::new(), |mean| format!("{:.3}", mean * slope));
            let _ =
                writeln!(out, "{name},{event},{:.8},{y:.8},{slope:.6},{rate}", Curve::time(step));
        }
    }
    out
}
