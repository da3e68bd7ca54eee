//! What a run's checkpoints cost.

use std::fmt::Write;

use laggard_report::checkpoints::Measured;
use laggard_units::{bytes, long_time};

pub fn table(levels: &[Measured]) -> String {
    let mut out = String::new();
    let mut line = |name: &str, [a, b, c, d, e, f]: [&str; 6]| {
        let _ = writeln!(out, "{name:<16} {a:>7} {b:>10} {c:>10} {d:>10} {e:>9} {f:>11}");
    };
    line("Checkpoints", ["count", "overhead", "latency", "restart", "size", "bandwidth"]);
    for it in levels {
        let [b, c, d] = [it.overhead_s, it.latency_s, it.restart_s].map(|it| it.map(long_time));
        let speed = it.bytes_per_s.map(|it| bytes(it as u64) + "/s");
        let cells = [Some(it.count.to_string()), b, c, d, it.bytes.map(bytes), speed];
        line(
            &format!("  level {}", it.level),
            cells.each_ref().map(|it| it.as_deref().unwrap_or("-")),
        );
    }
    out
}
