//! Memory findings in words, and the busiest objects.

use std::collections::BTreeMap;
use std::fmt::Write;

use laggard_locality::PARTS;
use laggard_report::Report;
use laggard_report::locality::{Counts, Finding, Memory, Object};
use laggard_units::{duration, percent};
use laggard_words::{Grid, abridge, plural, shorten, wrap};

use super::explain::Words;

const WITH_LATENCY: Grid = Grid { names: 34, figures: &[9, 8, 8, 8, 6] };
const WITHOUT_LATENCY: Grid = Grid { names: 41, figures: &[9, 8, 8, 8] };
const BY_SLICE: Grid = Grid { names: 35, figures: &[6, 6, 9, 8, 8] };
const FINDINGS: usize = 2;
const OBJECTS: usize = 4;
/// The objects whose parts are drawn, and the CPUs past which each node gets one row.
const MAPS: usize = 4;
const MAP_ROWS: usize = 16;
const SLICES: usize = 5;

/// `is_first_told` says whether its first finding has led the report.
pub fn render(report: &Report, all: bool, is_first_told: bool) -> String {
    let Some(memory) = &report.memory else { return String::new() };
    let most = |usual| if all { usize::MAX } else { usual };
    let findings =
        report.locality.iter().flat_map(|it| it.findings.iter().map(move |kind| (it, *kind)));
    let mut out: String = findings
        .take(most(FINDINGS))
        .skip(is_first_told.into())
        .map(|(it, kind)| format!("\n{}", explain(it, kind).text()))
        .collect();
    let (Some(source), Some(samples)) = (&memory.source, memory.counts.samples) else {
        return out + "\nMemory locality is unknown: no address could be sampled.\n";
    };
    let (noun, known) = (format!("{source} sample"), memory.counts.known());
    let summary = match (known, samples.saturating_sub(known)) {
        (0, _) => format!("{}; how much is remote is unknown", plural(samples, &noun)),
        (_, 0) => format!("{} of {} were remote", remote(&memory.counts), plural(known, &noun)),
        (_, rest) => format!(
            "{} of {} were remote, and {rest} more unknown",
            remote(&memory.counts),
            plural(known, &noun)
        ),
    };
    let _ = writeln!(out, "\nMemory: {summary}.");
    out += &levels(memory);
    let has_latency = report.locality.iter().any(|it| it.latency_cycles.mean().is_some());
    let grid = if has_latency { WITH_LATENCY } else { WITHOUT_LATENCY };
    let sampled: Vec<_> = report.locality.iter().filter(|it| it.counts.samples > Some(0)).collect();
    let shown = sampled.len().min(most(OBJECTS));
    let grid = grid.holding(sampled[..shown].iter().map(|it| &it.object));
    if shown > 0 {
        let title = format!("  Object{}", super::more(shown, sampled.len()));
        out += &grid.heading(&title, &["kind", "source", "samples", "remote", "cycles"]);
    }
    for Object { object, kind, source, counts, latency_cycles, .. } in &sampled[..shown] {
        let figures = [
            shorten(kind, 9),
            shorten(source.as_deref().unwrap_or_default(), 8),
            counts.samples.unwrap_or(0).to_string(),
            remote(counts),
            latency_cycles.mean().map_or("-".into(), |cycles| cycles.to_string()),
        ];
        out += &grid.row_in_full(&abridge(object, most(grid.names)), &figures);
    }
    if all {
        out.extend(sampled.iter().filter_map(|object| map(object)).take(MAPS));
        out += &slices(memory);
    }
    out
}

/// Where hardware found most of the data.
fn levels(memory: &Memory) -> String {
    let all = memory.counts.samples.unwrap_or(0).max(1) as f64;
    let words = memory.levels.iter().take(4).map(|it| {
        let latency =
            it.latency_cycles.mean().map_or(String::new(), |it| format!(" ({it} cycles)"));
        let level = shorten(it.level.as_deref().unwrap_or("unknown"), 16);
        format!("{} {level}{latency}", percent(it.samples as f64 / all))
    });
    let words = words.collect::<Vec<_>>().join(", ");
    if words.is_empty() { words } else { wrap("  Found in   ", &words) }
}

/// Array index against CPU, if several used the object.
fn map(object: &Object) -> Option<String> {
    let parts = object.parts.as_ref().filter(|parts| parts.cpus.len() > 1)?;
    let mut rows: BTreeMap<(&str, u32), [u64; PARTS]> = BTreeMap::new();
    for cpu in &parts.cpus {
        let node = cpu.node.filter(|_| parts.cpus.len() > MAP_ROWS);
        let key = node.map_or(("CPU", cpu.cpu.into()), |node| ("node", node));
        let sums = rows.entry(key).or_insert([0; PARTS]);
        sums.iter_mut().zip(&cpu.samples).for_each(|(sum, more)| crate::add(sum, *more));
    }
    let most = rows.values().flatten().copied().max().filter(|&most| most > 0)?;
    let range = match parts.elements {
        Some(elements) => format!("from element 0 to {}", elements.saturating_sub(1)),
        None => format!("from byte 0 to {}", object.bytes.saturating_sub(1)),
    };
    let title = format!("Who used {}, {range}", abridge(&object.object, 80));
    let mut out = format!("\n{}", wrap("", &title));
    for ((unit, number), sums) in rows {
        let shade =
            |sum: u64| [' ', '.', ':', '#'][(sum as f64 / most as f64 * 3.0).ceil() as usize];
        let _ = writeln!(
            out,
            "  {:<9} |{}|",
            format!("{unit} {number}"),
            String::from_iter(sums.map(shade))
        );
    }
    Some(out)
}

fn slices(memory: &Memory) -> String {
    let remote_ones = memory.slices.iter().filter(|it| it.counts.remote > Some(0));
    let rows = remote_ones.take(SLICES).map(|it| {
        let (samples, at) = (it.counts.samples.unwrap_or(0).to_string(), duration(it.at_ns));
        (
            it.site.clone(),
            vec![it.rank.to_string(), it.thread.to_string(), at, samples, remote(&it.counts)],
        )
    });
    let columns = ["rank", "thread", "at", "samples", "remote"];
    match &rows.collect::<Vec<_>>()[..] {
        [] => String::new(),
        rows => format!(
            "\n{}",
            BY_SLICE.table("Slices with most remote samples", &columns, rows, false)
        ),
    }
}

fn remote(counts: &Counts) -> String {
    counts.remote_share().map_or("unknown".into(), percent)
}

pub fn explain(object: &Object, finding: Finding) -> Words {
    let name = match (&*object.kind, abridge(&object.object, 80)) {
        ("heap", site) => format!("The memory allocated in {site}"),
        ("stack", _) => "Stack memory".into(),
        (_, name) => format!("`{name}`"),
    };
    let busiest = object.places.first().and_then(|it| Some((it.name.as_ref()?, &it.counts)));
    let far = match busiest {
        Some((place, counts)) => {
            format!("{} of its accesses in {} are remote", remote(counts), abridge(place, 80))
        }
        None => format!("{} of its accesses are remote", remote(&object.counts)),
    };
    let shared =
        percent(object.shared_line.unwrap_or(0) as f64 / object.writes.unwrap_or(0).max(1) as f64);
    let (what, remedy) = match (finding, &object.first_touch) {
        (Finding::SerialFirstTouch, Some(touch)) => {
            let site =
                touch.site.as_ref().map_or(String::new(), |it| format!(" in {}", abridge(it, 80)));
            let region = touch
                .region
                .as_ref()
                .map_or(String::new(), |it| format!(", in region \"{}\"", shorten(it, 60)));
            (
                format!("{name} was first touched by one thread{site}{region}; {far}."),
                "initialising it in parallel, with the schedule of the loops that use it",
            )
        }
        (Finding::FalseSharing, _) => (
            format!(
                "{name} has false sharing: {shared} of its sampled writes followed another thread's to the same cache line."
            ),
            "padding each thread's part to 64 bytes, or working on a local copy",
        ),
        (Finding::TrueSharing, _) => (
            format!(
                "{name} is contended: {shared} of its sampled writes followed another thread's to the same cache line, mostly at the same address."
            ),
            "a reduction, or a copy for each thread",
        ),
        _ => (
            format!("{name} is far from its users: {far}."),
            "binding threads and ranks, and giving each the part that it touched first; or `numactl --interleave=all`",
        ),
    };
    Words { headline: what, facts: vec![("Try", remedy.into())] }
}
