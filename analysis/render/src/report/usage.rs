//! What the whole job used, and its energy by region and host.

use laggard_report::long_run::{Energy, Part, Usage};
use laggard_units::{bytes, duration, in_full, number};
use laggard_words::{Grid, wrap};

use super::more;

const ENERGY: Grid = Grid { names: 46, figures: &[9, 9, 11] };

/// Three significant digits.
pub fn joules(joules: f64) -> String {
    let amount = number(joules);
    format!("{amount}{}J", if amount.contains(' ') { "" } else { " " })
}

/// In hours once it is long, as allocations are.
fn time(ns: u64) -> String {
    match ns as f64 / 3600e9 {
        hours @ 2.0.. => format!("{} h", in_full(hours)),
        _ => duration(ns),
    }
}

pub(super) fn line(it: &Usage) -> String {
    let size = |size: Option<u64>| size.map_or("unknown".into(), bytes);
    let lead = match it.processes {
        1 => "Used".into(),
        _ => format!("Sum: time {},", time(it.process_ns)),
    };
    let words = format!(
        "{lead} CPU {}, energy {}, I/O {}, network {}",
        time(it.cpu_ns),
        it.joules.map_or("unknown".into(), joules),
        size(it.moved_bytes()),
        size(it.network_bytes),
    );
    wrap("", &words)
}

/// The run, then regions and with much room hosts, in `room` lines.
pub(super) fn energy(energy: &Energy, room: usize) -> String {
    let Some(room) = room.checked_sub(3) else { return String::new() };
    let shown = energy.regions.len().min(room);
    let title = format!("Energy, shared equally{}", more(shown, energy.regions.len()));
    let grid = ENERGY.holding(energy.regions[..shown].iter().map(|it| &it.name));
    let mut out = format!("\n{}", grid.heading(&title, &["energy", "watts", "CPU s/kJ"]));
    let mut row = |name: &str, it: &Part| {
        let [watts, efficiency] = [it.watts, it.cpu_seconds_per_joule.map(|it| it * 1e3)]
            .map(|it| it.map_or("unknown".into(), number));
        out += &grid.row(name, &[joules(it.joules), watts, efficiency]);
    };
    row("(the whole run)", &energy.all);
    energy.regions[..shown].iter().for_each(|it| row(&it.name, it));
    if energy.hosts.len() > 1 {
        energy
            .hosts
            .iter()
            .take(room - shown)
            .for_each(|it| row(&format!("(host {})", it.name), it));
    }
    out
}
