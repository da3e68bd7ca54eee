//! Clusters as text.

use std::fmt::Write;

use laggard_studies::bursts::{Cluster, DURATION, Place, Summary};
use laggard_units::{duration, number, percent};
use laggard_words::{Grid, plural, shorten, wrap};

const CLUSTERS: Grid = Grid { names: 5, figures: &[7, 8, 9, 5, 5, 0] };
const MOST_CLUSTERS: usize = 20;
/// A site or line with less of a cluster is not shown.
const NOTABLE: f64 = 0.1;
const UNDER: &str = "         ";

/// The text of `laggard bursts`.
pub fn render(summary: &Summary) -> String {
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
    let mut out = wrap("", &lead) + "\n" + &heading(summary.share_of);
    for cluster in clusters.iter().take(MOST_CLUSTERS) {
        out += &(row(cluster) + &details(cluster));
    }
    if clusters.len() > MOST_CLUSTERS {
        let _ = writeln!(out, "  and {} more, which --json lists", clusters.len() - MOST_CLUSTERS);
    }
    let rest = percent((1.0 - clusters.iter().map(|it| it.share).sum::<f64>()).max(0.0));
    let (noise, left_out) = (summary.noise, summary.left_out);
    let why = format!("  {noise} noise, {left_out} left out");
    let grid = Grid { figures: &[7, 8, 0], ..CLUSTERS };
    out += &grid.row("none", &[rest, (noise + left_out).to_string(), why]);
    out + &notes(&summary.notes)
}

pub fn notes(notes: &[String]) -> String {
    let lines: String = notes.iter().map(|note| wrap("Note: ", note)).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

pub fn heading(share_of: &str) -> String {
    CLUSTERS.heading("Cluster", &[share_of, "bursts", "mean", "IPC", "score", " ends at"])
}

pub fn mean(cluster: &Cluster) -> String {
    let plain = || cluster.means.get(DURATION).map(|&it| number(it));
    cluster.mean_ns.map(duration).or_else(plain).unwrap_or("-".into())
}

pub fn decimals(value: Option<f64>) -> String {
    value.map_or("-".into(), |it| format!("{it:.2}"))
}

pub fn row(cluster: &Cluster) -> String {
    let site = cluster.sites.first().map_or("-".into(), |site| shorten(&site.name, 32));
    let figures = [
        percent(cluster.share),
        cluster.bursts.to_string(),
        mean(cluster),
        decimals(cluster.ipc),
        decimals(cluster.score),
        format!(" {site}"),
    ];
    CLUSTERS.row_in_full(&cluster.cluster.to_string(), &figures)
}

fn places(places: &[Place]) -> Vec<String> {
    let notable = places.iter().filter(|it| it.share >= NOTABLE);
    notable.map(|it| format!("{} {}", shorten(&it.name, 56), percent(it.share))).collect()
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
