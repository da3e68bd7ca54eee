//! What a run's checkpoints cost.

use laggard_report::checkpoints::Measured;
use laggard_units::{bytes, long_time};
use laggard_words::Grid;

const LEVELS: Grid = Grid { names: 14, figures: &[7, 10, 10, 10, 9, 11] };

pub fn table(levels: &[Measured]) -> String {
    let columns = ["count", "overhead", "latency", "restart", "size", "bandwidth"];
    let mut out = LEVELS.heading("Checkpoints", &columns);
    for it in levels {
        let [b, c, d] = [it.overhead_s, it.latency_s, it.restart_s].map(|it| it.map(long_time));
        let speed = it.bytes_per_s.map(|it| bytes(it as u64) + "/s");
        let cells = [Some(it.count.to_string()), b, c, d, it.bytes.map(bytes), speed];
        out +=
            &LEVELS.row(&format!("level {}", it.level), &cells.map(|it| it.unwrap_or("-".into())));
    }
    out
}
