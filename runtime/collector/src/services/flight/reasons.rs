//! Anomalies in words.

use laggard_triggers::{Detector, Finding, Metric, Observation};

fn time(ns: u64) -> String {
    match ns as f64 / 1e6 {
        ms @ 10_000.0.. => format!("{:.0} s", ms / 1e3),
        ms @ 10.0.. => format!("{ms:.0} ms"),
        ms @ 0.1.. => format!("{ms:.1} ms"),
        ms => format!("{:.0} us", (ms * 1e3).ceil()),
    }
}

/// To follow the name of its context.
pub(super) fn of_finding(it: &Finding, is_call: bool) -> String {
    let (value, thread) = (time(it.value_ns), it.thread);
    let what = match (it.detector, it.peer) {
        (Detector::Lateness, _) => format!("had thread {thread} arrive {value} late"),
        (Detector::Mpi, Some(peer)) => format!("took {value} with rank {}", peer.0),
        (Detector::Region, _) if is_call => format!("came after {value} of computation"),
        _ => format!("took {value}"),
    };
    format!("{what}, usually up to {}", time(it.usual_ns))
}

pub(super) fn of_observation(it: &Observation) -> String {
    let (name, scale, decimals, unit) = match it.metric {
        Some(Metric::Cpu) => ("CPU use", 100.0, 0, "%"),
        Some(Metric::Memory) => ("memory use", 100.0, 0, "%"),
        Some(Metric::Io) => ("waiting for I/O", 100.0, 0, "%"),
        Some(Metric::Disk) => ("disk traffic", 1e-6, 0, " MB/s"),
        Some(Metric::Network) => ("network traffic", 1e-6, 0, " MB/s"),
        Some(Metric::Power) => ("power", 1.0, 0, " W"),
        None => ("CPU use for each watt", 100.0, 2, "%"),
    };
    let [value, usual] = [it.value, it.usual].map(|it| format!("{:.decimals$}{unit}", it * scale));
    let verb = if it.value > it.usual { "rose" } else { "fell" };
    format!("{name} {verb} to {value}, from {usual}")
}
