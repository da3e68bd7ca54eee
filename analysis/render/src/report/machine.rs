//! The tables on the hosts' load, counters and stacks.

use std::collections::BTreeMap;

use laggard_report::machine::{Counter, Host, Machine, Region, Stack};
use laggard_units::{bytes, duration, percent};
use laggard_words::{Grid, shorten};

use crate::add;

const HOSTS: Grid = Grid { names: 24, figures: &[7, 7, 9, 8, 8, 9] };
const COUNTERS: Grid = Grid { names: 27, figures: &[16, 16, 16] };
const STACKS: Grid = Grid { names: 61, figures: &[9, 6] };
/// The most that one table takes of the screen.
const TABLE_LINES: usize = 7;
/// The events that fit beside a region's name.
const COLUMNS: usize = 3;

/// The tables for the text report, each after an empty line, in `room` lines unless `all`.
pub fn text(machine: &Machine, all: bool, room: usize) -> String {
    let Machine { hosts, counters, stacks, is_joined } = machine;
    if all {
        let tables = [
            hosts_table(hosts, usize::MAX),
            counters_table(counters, None),
            stacks_table(stacks, usize::MAX),
        ];
        return tables.concat();
    }
    let mut out = hosts_table(hosts, if *is_joined { room.saturating_sub(2).min(2) } else { 0 });
    let left = |out: &str| room.saturating_sub(out.lines().count());
    let for_stacks = if stacks.is_empty() || left(&out) < 6 { 0 } else { 3 };
    out += &counters_table(counters, Some((left(&out) - for_stacks).min(TABLE_LINES)));
    out += &stacks_table(stacks, left(&out).min(TABLE_LINES));
    out
}

fn hosts_table(hosts: &[Host], most: usize) -> String {
    let shown = hosts.len().min(most);
    let title = format!("Hosts{}", super::more(shown, hosts.len()));
    let grid = HOSTS.holding(hosts[..shown].iter().map(|it| &it.host));
    let mut out = grid.heading(&title, &["busy", "steal", "available", "disk", "network", "IB"]);
    for host in &hosts[..shown] {
        let sizes = [
            host.least_available_bytes,
            host.disk_bytes,
            host.network_bytes,
            host.infiniband_bytes,
        ];
        let [c, d, e, f] = sizes.map(|size| size.map(bytes));
        let cells = [host.busy.map(percent), host.steal.map(percent), c, d, e, f];
        let cells = cells.each_ref().map(|cell| cell.as_deref().unwrap_or("unknown"));
        out += &grid.row(&host.host, &cells);
    }
    if shown == 0 { String::new() } else { format!("\n{out}") }
}

fn figure(event: &str, total: Option<u64>, coverage: Option<f64>) -> String {
    let Some(total) = total else { return "unknown".into() };
    let mark = if coverage < Some(1.0) { "~" } else { "" };
    if event == "task-clock" {
        format!("{mark}{}", duration(total))
    } else {
        format!("{mark}{total}")
    }
}

/// In at most `room` lines. Without a limit, further events get further tables.
fn counters_table(counters: &[Counter], room: Option<usize>) -> String {
    let mut out = String::new();
    let tables = room.map_or(usize::MAX, |room| usize::from(room >= 3));
    for columns in counters.chunks(COLUMNS).take(tables) {
        let cells = |cell: &dyn Fn(&Counter) -> String| -> Vec<String> {
            columns.iter().map(|it| shorten(&cell(it), COUNTERS.figures[0])).collect()
        };
        let order = &columns.iter().find(|it| it.total.is_some()).unwrap_or(&columns[0]).regions;
        let shown = room.map_or(order.len(), |room| order.len().min(room - 3));
        let is_cut = room.is_some() && (shown < order.len() || columns.len() < counters.len());
        let title = if is_cut { "Counters (more with --all)" } else { "Counters" };
        let events = cells(&|it| it.event.clone());
        let grid = COUNTERS.holding(order[..shown].iter().map(|it| &it.name));
        out += &format!(
            "\n{}",
            grid.heading(title, &events.iter().map(String::as_str).collect::<Vec<_>>())
        );
        out += &grid.row("(whole run)", &cells(&|it| figure(&it.event, it.total, it.coverage)));
        for Region { name, kind, .. } in &order[..shown] {
            out += &grid.row(
                name,
                &cells(&|it| {
                    let found = it.regions.iter().find(|it| (&it.name, &it.kind) == (name, kind));
                    figure(
                        &it.event,
                        found.and_then(|it| it.total),
                        found.and_then(|it| it.coverage),
                    )
                }),
            );
        }
    }
    out
}

/// The innermost functions, in at most `room` lines.
fn stacks_table(stacks: &[Stack], room: usize) -> String {
    let (mut sums, mut total) = (BTreeMap::new(), 0);
    for stack in stacks {
        let function = stack.functions.first().map_or("unknown", String::as_str);
        add(sums.entry((function, stack.region.as_deref())).or_default(), stack.samples);
        add(&mut total, stack.samples);
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, samples)| std::cmp::Reverse(*samples));
    let row = |((function, region), samples): ((&str, Option<&str>), u64)| {
        let name = region.map_or(function.into(), |region| format!("{function} in {region}"));
        (name, vec![samples.to_string(), percent(samples as f64 / total.max(1) as f64)])
    };
    match &sums.into_iter().take(room.saturating_sub(2)).map(row).collect::<Vec<_>>()[..] {
        [] => String::new(),
        rows => {
            format!("\n{}", STACKS.table("Sampled functions", &["samples", "share"], rows, false))
        }
    }
}
