//! The task graphs, and their sites.

use laggard_report::Report;
use laggard_report::tasks::Graph;
use serde_json::json;

use super::Unit::*;
use super::{Block, Section};

fn name(graph: &Graph) -> &str {
    graph.parallel.as_deref().unwrap_or("declared tasks")
}

pub fn section(report: &Report) -> Option<Section> {
    let largest = report.tasks.first()?;
    let mut blocks = Vec::new();
    if let [_] = &report.tasks[..] {
        let figures = vec![
            ("Parallelism", json!(largest.parallelism), Ratio, "threads that it could keep busy"),
            ("Threads", json!(largest.threads), Count, "that it had"),
            ("Work", json!(largest.work_ns), Ns, "of all tasks"),
            ("Critical path", json!(largest.critical_ns), Ns, "the chain with most work"),
            ("Idle", json!(largest.idle_ns), Ns, "while another thread worked"),
        ];
        blocks.push(Block::Figures { figures });
    } else {
        let columns = [
            ("In", Text),
            ("Parallelism", Ratio),
            ("Threads", Count),
            ("Work", Ns),
            ("Critical path", Ns),
            ("Idle", Ns),
        ];
        let rows = report.tasks.iter().map(|it| {
            json!([name(it), it.parallelism, it.threads, it.work_ns, it.critical_ns, it.idle_ns])
        });
        blocks.push(Block::table("Graphs", &columns, rows));
    }
    let columns = [
        ("Site", Text),
        ("In", Text),
        ("Tasks", Count),
        ("Work", Ns),
        ("Longest", Ns),
        ("Lateness", Ns),
        ("Others waited", Ns),
        ("Of the critical path", Share),
    ];
    let rows = report.tasks.iter().flat_map(|graph| {
        graph.sites.iter().map(move |it| {
            let share = graph.critical_ns.map(|ns| it.critical_ns as f64 / ns.max(1) as f64);
            json!([
                it.site,
                name(graph),
                it.tasks,
                it.work_ns,
                it.max_ns,
                it.lateness_ns,
                it.wait_ns,
                share
            ])
        })
    });
    blocks.push(Block::table("Sites", &columns, rows));
    Some(Section { id: "tasks", title: "Tasks", blocks })
}
