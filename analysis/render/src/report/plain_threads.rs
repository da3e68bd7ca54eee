//! The time of threads that are in no team.

use laggard_report::PlainThread;
use laggard_units::duration;
use laggard_words::Grid;

use super::more;

const THREADS: Grid = Grid { names: 57, figures: &[9, 9] };
const SHOWN: usize = 6;

pub fn render(threads: &[PlainThread], all: bool) -> String {
    let shown = if all { threads.len() } else { threads.len().min(SHOWN) };
    if shown == 0 {
        return String::new();
    }
    let title = format!("Threads, and their functions{}", more(shown, threads.len()));
    let row = |PlainThread { thread, busy_ns, idle_ns, functions, .. }: &PlainThread| {
        let names: Vec<&str> = functions.iter().take(2).map(|function| &*function.name).collect();
        (format!("{thread:<3} {}", names.join(", ")), vec![duration(*busy_ns), duration(*idle_ns)])
    };
    let rows: Vec<_> = threads[..shown].iter().map(row).collect();
    format!("\n{}", THREADS.table(&title, &["busy", "idle"], &rows, all))
}
