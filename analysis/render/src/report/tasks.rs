//! Task graphs in words.

use laggard_report::tasks::Graph;
use laggard_units::{duration, percent};
use laggard_words::{Grid, abridge, plural, wrap};

use super::more;
use super::overhead::marked;

const BY_SITE: Grid = Grid { names: 41, figures: &[9, 8, 8, 8] };
const SITES: usize = 3;
/// The graph with most work; with `all`, every one.
pub fn render(graphs: &[Graph], all: bool) -> String {
    graphs
        .iter()
        .take(if all { usize::MAX } else { 1 })
        .map(|it| table(it, graphs.len(), all))
        .collect()
}

fn title(graph: &Graph) -> String {
    let within = |team: &String| format!("Tasks in {}", abridge(team, 48));
    graph.parallel.as_ref().map_or("Declared tasks".into(), within)
}

fn table(graph: &Graph, graphs: usize, all: bool) -> String {
    let shown = if all { graph.sites.len() } else { graph.sites.len().min(SITES) };
    let more = match more(shown, graph.sites.len()) {
        none if none.is_empty() && !all => more(1, graphs),
        some => some,
    };
    let title = title(graph) + &more;
    let mut rows = Vec::new();
    for site in &graph.sites[..shown] {
        let (work, lateness) =
            (marked(duration(site.work_ns), graph.thinned > 0), duration(site.lateness_ns));
        let share = |ns: u64| percent(site.critical_ns as f64 / ns.max(1) as f64);
        let critical = graph.critical_ns.map_or("unknown".into(), share);
        rows.push((site.site.clone(), vec![site.tasks.to_string(), work, lateness, critical]));
    }
    let out = format!(
        "\n{}",
        BY_SITE.table(&title, &["tasks", "work", "lateness", "critical"], &rows, all)
    );
    let (Some(parallelism), Some(work_ns), Some(critical_ns)) =
        (graph.parallelism, graph.work_ns, graph.critical_ns)
    else {
        let why = if graph.thinned > 0 { ": the tasks were only sampled" } else { "" };
        return out + &format!("  Parallelism and the critical path are unknown{why}.\n");
    };
    let which = match graph.thinned {
        0 => String::new(),
        thinned => format!(
            ", in the {} of {} graphs that are whole",
            graph.graphs,
            graph.graphs.saturating_add(thinned)
        ),
    };
    let summary = format!(
        "Parallelism {}{parallelism:.1} on {}: {} of work, {} on the critical path{which}.",
        if graph.approximate > 0 { "about " } else { "" },
        plural(graph.threads.into(), "thread"),
        duration(work_ns),
        duration(critical_ns)
    );
    out + &wrap("  ", &summary)
}
