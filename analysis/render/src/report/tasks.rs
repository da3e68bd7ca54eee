//! Task graphs in words.

use laggard_report::tasks::Graph;
use laggard_report::{Level, Origin, Report};
use laggard_units::{duration, percent};
use laggard_words::{Grid, plural, shorten, wrap};

use super::overhead::marked;
use super::{WORTH_FIXING, more};

const BY_SITE: Grid = Grid { names: 41, figures: &[9, 8, 8, 8] };
const SITES: usize = 3;
/// A graph gets a note if it cannot keep this share of its threads busy.
const ENOUGH: f64 = 0.75;
/// Beside tasks of this mean length, the time that threads take to wake is small.
const COARSE_NS: u64 = 20_000_000;
/// About the least that a runtime spends on creating, queueing and waiting for one task.
const RUNTIME_NS: u64 = 100;
/// Tasks are too small if that is this share of all threads' time.
const TOO_SMALL: f64 = 0.05;

/// The graph with most work; with `all`, every one.
pub fn render(graphs: &[Graph], all: bool) -> String {
    graphs
        .iter()
        .take(if all { usize::MAX } else { 1 })
        .map(|it| table(it, graphs.len(), all))
        .collect()
}

fn title(graph: &Graph, width: usize) -> String {
    let within = |team: &String| format!("Tasks in {}", shorten(team, width));
    graph.parallel.as_ref().map_or("Declared tasks".into(), within)
}

fn table(graph: &Graph, graphs: usize, all: bool) -> String {
    let shown = if all { graph.sites.len() } else { graph.sites.len().min(SITES) };
    let more = match more(shown, graph.sites.len()) {
        none if none.is_empty() && !all => more(1, graphs),
        some => some,
    };
    let title = title(graph, 34usize.saturating_sub(more.len()).max(8)) + &more;
    let mut out =
        format!("\n{}", BY_SITE.heading(&title, &["tasks", "work", "lateness", "critical"]));
    for site in &graph.sites[..shown] {
        let name = shorten(&site.site, if all { usize::MAX } else { BY_SITE.names });
        let (work, lateness) =
            (marked(duration(site.work_ns), graph.thinned > 0), duration(site.lateness_ns));
        let share = |ns: u64| percent(site.critical_ns as f64 / ns.max(1) as f64);
        let critical = graph.critical_ns.map_or("unknown".into(), share);
        out += &BY_SITE.row_in_full(&name, &[site.tasks.to_string(), work, lateness, critical]);
    }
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

/// Says so if tasks are of the wrong size or shape, and nobody was late.
pub fn note(report: &Report) -> Option<String> {
    report
        .tasks
        .iter()
        .find_map(|graph| too_small(graph, report.run.duration_ns))
        .or_else(|| too_narrow(report))
}

fn too_small(graph: &Graph, run_ns: u64) -> Option<String> {
    let most =
        graph.sites.iter().max_by_key(|site| site.tasks).filter(|_| graph.parallel.is_some())?;
    let runtime_ns = graph.tasks.saturating_mul(RUNTIME_NS) as f64;
    let mean_ns = most.work_ns.saturating_sub(most.lateness_ns) / most.tasks.max(1);
    let all_ns = f64::from(graph.threads) * run_ns as f64;
    (runtime_ns >= (TOO_SMALL * all_ns).max(1e7) && mean_ns < 20 * RUNTIME_NS).then(|| {
        format!(
            "the tasks are too small. {} take about {} each, which is little beside creating and scheduling one. Try a cut-off, `final`, or more work in each, first at {}.",
            plural(graph.tasks, "task"),
            duration(mean_ns),
            shorten(&most.site, 60)
        )
    })
}

/// Threads may be idle because a graph is too narrow or too coarse for them.
fn too_narrow(report: &Report) -> Option<String> {
    report.tasks.iter().find_map(|graph| {
        let (parallelism, longest) = (graph.parallelism?, graph.critical_path.first()?);
        let threads = f64::from(graph.threads);
        let in_team = |it: &&Origin| it.level == Level::Thread && it.parallel == graph.parallel;
        let by_threads = report.origins.iter().filter(in_team).map(|it| it.wait_ns as f64);
        let explained_ns: f64 = graph.sites.iter().map(|site| site.wait_ns as f64).chain(by_threads).sum();
        let idle_ns = graph.idle_ns? as f64;
        let run_ns = threads * report.run.duration_ns as f64;
        let matters = idle_ns >= (WORTH_FIXING * run_ns).max(1e7) && explained_ns < idle_ns / 2.0;
        let advice = match longest.kind {
            "task" => "Try smaller tasks there, or fewer waits and dependences",
            _ => "That is the code that creates them: try larger tasks, or creating them in parallel",
        };
        let busy = 1.0 - idle_ns / (threads * graph.elapsed_ns? as f64).max(idle_ns);
        let mean_ns = graph.tasks_ns() / graph.tasks.max(1);
        if matters && parallelism >= ENOUGH * threads && busy < ENOUGH && mean_ns >= COARSE_NS {
            return Some(format!(
                "threads were idle for {} of the time while tasks ran. The tasks may be too few to share evenly, or exclude each other, as by `mutexinoutset`. Try more, smaller tasks.",
                percent(1.0 - busy)
            ));
        }
        (matters && parallelism < ENOUGH * threads).then(|| {
            format!(
                "the tasks can keep only {parallelism:.1} of {threads} threads busy. {} of their critical path is in {}. {advice}.",
                percent(longest.work_ns as f64 / graph.critical_ns.unwrap_or(1) as f64),
                shorten(&longest.site, 60)
            )
        })
    })
}
