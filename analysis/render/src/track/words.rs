//! Tracks in words and tables, and as CSV.

use std::fmt::Write;

use laggard_studies::bursts::DURATION;
use laggard_studies::key;
use laggard_studies::track::{Stage, Track, Tracking};
use laggard_units::number;
use laggard_words::{Grid, abridge, csv_field, plural, shorten, wrap};
use serde_json::json;

use crate::bursts::words::{decimals, mean};
use crate::document::{self, Block, Layout, Row, Table, Unit};

const STAGES: Grid = Grid { names: 26, figures: &[7, 8, 7, 8, 9, 5] };
const MOST_TRACKS: usize = 20;
/// A smaller ratio is not called a move.
const MOVED: f64 = 1.1;
/// The same for the inputs in between, of which one is more likely to differ by chance.
const STRAYED: f64 = 1.25;
/// Means over this many times more or fewer bursts may be of other code.
const RECOUNTED: f64 = 2.0;

/// How one metric changed from the first input to the last, and where it strayed far from both.
fn changes(name: &str, values: &[(&str, f64)]) -> Vec<String> {
    let [(_, first), ref between @ .., (_, last)] = *values else { return Vec::new() };
    let differ = |a: f64, b: f64, ratio: f64| match &*key(name) {
        "on_cpu" => (a - b).abs() >= ratio - 1.0,
        "page_faults" if (a - b).abs() < 16.0 => false,
        _ => a != b && !(1.0 / ratio..ratio).contains(&(b / a)),
    };
    let words = |value: f64| match value / first {
        ratio if ratio > 0.0 && ratio.is_finite() => format!("{name} x{ratio:.2}"),
        _ => format!("{name} from {} to {}", number(first), number(value)),
    };
    let nearest = |value: f64| value.max(first.min(last)).min(first.max(last));
    let away = |value: f64| (value - nearest(value)).abs();
    let strays = between.iter().filter(|it| differ(nearest(it.1), it.1, STRAYED));
    let farthest = strays.max_by(|a, b| away(a.1).total_cmp(&away(b.1)));
    let overall = differ(first, last, MOVED).then(|| words(last));
    overall.into_iter().chain(farthest.map(|it| format!("{} in {}", words(it.1), it.0))).collect()
}

/// How a track moved from the first input that has it to the last.
fn movement(tracking: &Tracking, track: &Track) -> String {
    let present: Vec<(usize, &Stage)> =
        track.stages.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?))).collect();
    let [(from, first), .., (to, last)] = present[..] else {
        return format!("only in {}", present.first().map_or("", |it| &tracking.inputs[it.0].name));
    };
    let along = |of: &dyn Fn(&Stage) -> Option<f64>| -> Option<Vec<(&str, f64)>> {
        present.iter().map(|&(at, it)| Some((&*tracking.inputs[at].name, of(it)?))).collect()
    };
    let (axes, mut parts) = (&tracking.space.0, Vec::new());
    if axes.iter().all(|it| it.dimension.key() != DURATION) {
        let durations = along(&|it| it.figures.means.get(DURATION).copied());
        parts.extend(durations.iter().flat_map(|it| changes(DURATION, it)));
    }
    for (at, axis) in axes.iter().enumerate() {
        let values = along(&|it| Some(it.position[at]));
        parts.extend(values.iter().flat_map(|it| changes(&axis.dimension.name, it)));
    }
    if parts.is_empty() {
        parts.push("did not move".into());
    }
    let [before, after] = [(from, first), (to, last)]
        .map(|(at, it)| it.figures.bursts as f64 / tracking.inputs[at].threads.max(1) as f64);
    if (after / before).max(before / after) > RECOUNTED {
        parts.push(format!("a thread's bursts x{:.2}", after / before));
    }
    match (first.clusters.len(), last.clusters.len()) {
        (before, after) if before < after => parts.push(format!("split into {after} clusters")),
        (before, after) if before > after => parts.push(format!("merged from {before} clusters")),
        _ => {}
    }
    parts.extend((from > 0).then(|| format!("new in {}", tracking.inputs[from].name)));
    parts.extend(tracking.inputs.get(to + 1).map(|it| format!("gone in {}", it.name)));
    parts.join(", ")
}

fn numbers(stage: &Stage, between: &str) -> String {
    stage.clusters.iter().map(i32::to_string).collect::<Vec<_>>().join(between)
}

/// The text of `laggard track`.
pub fn render(tracking: &Tracking) -> String {
    document::text(&blocks(tracking))
}

pub fn blocks(tracking: &Tracking) -> Vec<Block> {
    let Tracking { inputs, tracks, dimensions, .. } = tracking;
    let lead = format!(
        "{} through {} inputs, by {}.",
        plural(tracks.len() as u64, "track"),
        inputs.len(),
        dimensions.join(", ")
    );
    let mut blocks = vec![Block::note(&lead)];
    blocks.extend(tracks.iter().take(MOST_TRACKS).map(|it| stages(tracking, it)));
    if let more @ 1.. = tracks.len().saturating_sub(MOST_TRACKS) {
        blocks.push(Block::note(&format!("and {more} more, which --json lists")));
    }
    blocks.extend(Block::notes(&tracking.notes));
    blocks
}

fn stages(tracking: &Tracking, track: &Track) -> Block {
    use Unit::*;
    let site = track.site.as_ref().map(|it| format!(", ending at {}", abridge(it, 120)));
    let (site, movement) = (site.unwrap_or_default(), movement(tracking, track));
    let title = format!("Track {}{site}: {movement}", track.track);
    let columns = [
        ("Input", Text),
        ("threads", Count),
        ("clusters", Number),
        ("share", Share),
        ("bursts", Count),
        ("mean", Ns),
        ("IPC", Number),
    ];
    let rows = tracking.inputs.iter().zip(&track.stages).filter_map(|(input, stage)| {
        let stage @ Stage { figures: it, .. } = stage.as_ref()?;
        let (threads, clusters) =
            ((input.threads > 0).then_some(input.threads), shorten(&numbers(stage, ","), 8));
        let ipc = decimals(it.ipc);
        Some(Row::new(json!([input.name, threads, clusters, it.share, it.bursts, mean(it), ipc])))
    });
    let heading = wrap("", &title) + &STAGES.heading("", &columns.map(|(it, _)| it)[1..]);
    Table::new(&title, &columns, rows).laid_out(Layout::headed(STAGES, heading))
}

/// A row for each track in each input.
pub fn csv(tracking: &Tracking) -> String {
    let mut out = String::from("track,site,input,clusters,bursts,share,mean_ns,ipc\n");
    for track in &tracking.tracks {
        let site = csv_field(track.site.as_deref().unwrap_or(""));
        for (input, stage) in tracking.inputs.iter().zip(&track.stages) {
            let Some(stage @ Stage { figures, .. }) = stage else { continue };
            let _ = writeln!(
                out,
                "{},{site},{},{},{},{:.6},{},{}",
                track.track,
                csv_field(&input.name),
                numbers(stage, " "),
                figures.bursts,
                figures.share,
                figures.mean_ns.map(|it| it.to_string()).unwrap_or_default(),
                figures.ipc.map(|it| format!("{it:.4}")).unwrap_or_default(),
            );
        }
    }
    out
}
