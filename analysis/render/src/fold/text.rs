//! Folds as text, and their curves as CSV.

use std::fmt::Write;

use laggard_bursts::Curve;
use laggard_studies::fold::{Counter, Fold};
use laggard_units::{duration, number};
use laggard_words::{beside, csv_field, plural, shorten, wrap};

use crate::bursts::text::notes;

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const COLUMNS: usize = 50;

fn part(from: f64, to: f64) -> String {
    format!("{:>3.0}% to {:>3.0}%", from * 100.0, to * 100.0)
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
    let mut lead = format!("{}: {}", fold.name, plural(fold.samples as u64, "sample"));
    if let (Some(instances), Some(mean_ns)) = (fold.instances, fold.mean_ns) {
        let _ =
            write!(lead, " from {} of {}", plural(instances as u64, "instance"), duration(mean_ns));
    }
    if let Some(count @ 1..) = fold.unusual_instances {
        let _ = write!(lead, ", without {count} of unusual length");
    }
    let mut out = wrap("", &lead);
    for counter in &fold.counters {
        let _ = writeln!(
            out,
            "\n  {}",
            beside(&counter.counter, 27, &sparkline(&counter.curve.slopes))
        );
        for phase in &counter.phases {
            let line = format!(
                "    {} {:>12} {:>5.2} x mean  {}",
                part(phase.from, phase.to),
                rate(counter, phase.per_second),
                phase.relative,
                shorten(phase.line.as_deref().unwrap_or(""), 36),
            );
            let _ = writeln!(out, "{}", line.trim_end());
        }
    }
    if !fold.lines.is_empty() {
        out += "\n  Most samples, and their share\n";
    }
    for it in &fold.lines {
        let _ = writeln!(
            out,
            "    {} {:>4.0}%  {}",
            part(it.from, it.to),
            it.share * 100.0,
            shorten(&it.line, 56)
        );
    }
    out + &notes(&fold.notes)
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
