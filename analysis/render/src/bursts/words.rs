//! Clusters in words and tables.

use std::fmt::Write;

use laggard_studies::bursts::{Cluster, DURATION, Place, Summary};
use laggard_units::{number, percent};
use laggard_words::{Grid, abridge, plural, wrap};
use serde_json::{Value, json};

use crate::document::{self, Block, Layout, Row, Table, Unit};

pub const CLUSTERS: Grid = Grid { names: 5, figures: &[7, 8, 9, 5, 5, 0] };
const MOST_CLUSTERS: usize = 20;
/// A site or line with less of a cluster is not shown.
const NOTABLE: f64 = 0.1;
const UNDER: &str = "         ";

/// The text of `laggard bursts`.
pub fn render(summary: &Summary) -> String {
    document::text(&blocks(summary))
}

pub fn blocks(summary: &Summary) -> Vec<Block> {
    let blocks = [Block::note(&lead(summary)), table(summary)];
    blocks.into_iter().chain(Block::notes(&summary.notes)).collect()
}

fn lead(summary: &Summary) -> String {
    let Summary { clusters, dimensions, min_points, .. } = summary;
    let threads = summary.threads.map(|it| format!(" of {}", plural(it as u64, "thread")));
    let method = match clusters.first().and_then(|it| it.eps) {
        _ if !summary.steps.is_empty() => "refinement".into(),
        Some(eps) => format!("DBSCAN with Eps {eps}"),
        None => "DBSCAN".into(),
    };
    let mut lead = format!(
        "{} in {}{}, by {}. Found by {method} and MinPoints {min_points}{}.",
        plural(clusters.len() as u64, "cluster"),
        plural(summary.bursts as u64, "burst"),
        threads.unwrap_or_default(),
        dimensions.join(", "),
        summary.sampled.map_or(String::new(), |size| format!(", in a sample of {size}")),
    );
    if let Some(score) = summary.score {
        let _ =
            write!(lead, " Sequence score {score:.2}, where 1 is every thread in the same phases.");
    }
    lead
}

/// A table of [`row`]s.
pub fn clusters(share_of: &str, rows: impl Iterator<Item = Row>, layout: Layout) -> Block {
    use Unit::*;
    let columns = [
        ("Cluster", Count),
        (share_of, Share),
        ("bursts", Count),
        ("mean", Ns),
        ("IPC", Number),
        ("score", Number),
        ("ends at", Text),
        ("mostly in", Text),
    ];
    Table::new("Clusters", &columns, rows).laid_out(layout)
}

fn table(Summary { clusters: all, share_of, noise, left_out, .. }: &Summary) -> Block {
    let rest = percent((1.0 - all.iter().map(|it| it.share).sum::<f64>()).max(0.0));
    let why = format!("  {noise} noise, {left_out} left out");
    let grid = Grid { figures: &[7, 8, 0], ..CLUSTERS };
    let footer = grid.row("none", &[rest, (noise + left_out).to_string(), why]);
    let layout = Layout { most_rows: MOST_CLUSTERS, footer, ..CLUSTERS.into() };
    clusters(share_of, all.iter().map(|it| row(it).above(details(it))), layout)
}

/// In nanoseconds; or as text, where the input's unit is not known.
pub fn mean(cluster: &Cluster) -> Value {
    let plain = || cluster.means.get(DURATION).map_or("-".into(), |&it| number(it)).into();
    cluster.mean_ns.map_or_else(plain, Value::from)
}

pub fn decimals(value: Option<f64>) -> String {
    value.map_or("-".into(), |it| format!("{it:.2}"))
}

pub fn row(it: &Cluster) -> Row {
    let site = it.sites.first().map_or("-".into(), |site| abridge(&site.name, 32));
    let (ipc, score) = (decimals(it.ipc), decimals(it.score));
    let line = it.lines.first().map(|it| &it.name);
    Row::new(json!([it.cluster, it.share, it.bursts, mean(it), ipc, score, site, line]))
}

fn places(places: &[Place]) -> Vec<String> {
    let notable = places.iter().filter(|it| it.share >= NOTABLE);
    notable.map(|it| format!("{} {}", abridge(&it.name, 56), percent(it.share))).collect()
}

fn details(cluster: &Cluster) -> String {
    let others = cluster.means.iter().filter(|it| !cluster.per_second.contains_key(it.0));
    let means = others.filter(|it| ![DURATION, "ipc"].contains(&it.0.as_str()));
    let counters =
        cluster.per_second.iter().filter(|it| laggard_studies::key(it.0) != "task_clock");
    let on_cpu = cluster.on_cpu.map(|share| format!("on a CPU {}", percent(share)));
    let rates =
        on_cpu.into_iter().chain(counters.map(|(name, &it)| format!("{name} {}/s", number(it))));
    let stack = cluster.cpi_stack.iter().flat_map(|it| {
        [
            (it.frontend, "front-end stalls"),
            (it.backend, "back-end stalls"),
            (Some(it.other), "the rest"),
        ]
    });
    let is_site_whole =
        cluster.sites.first().is_none_or(|it| it.share > 0.9 && it.name.len() <= 32);
    let lines = [
        ("Means  ", means.map(|(name, &it)| format!("{name} {}", number(it))).collect()),
        ("Rates  ", rates.collect()),
        (
            "CPI    ",
            stack.filter_map(|(part, name)| Some(format!("{name} {:.2}", part?))).collect(),
        ),
        ("Ends   ", if is_site_whole { Vec::new() } else { places(&cluster.sites) }),
        ("Lines  ", places(&cluster.lines)),
    ];
    let lines = lines.into_iter().filter(|it: &(_, Vec<String>)| !it.1.is_empty());
    lines.map(|(title, parts)| wrap(&format!("{UNDER}{title}"), &parts.join(", "))).collect()
}
