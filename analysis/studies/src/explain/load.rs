//! The load on a run's hosts. A job waits for its slowest part, so each fact is the worst host's.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{BINDINGS, METRICS, Metrics};

use super::facts::{Facts, Group, Key, Member, Unit, Value, stay_ns};

type Read = fn(&Metrics) -> Option<u64>;

/// CPU time counts in steps of 10 ms, and a process's start is not measured.
const SHORTEST_NS: u64 = 100_000_000;

/// Those that add up over time.
const AMOUNTS: [(Group, &str, Unit, Read); 8] = [
    (Group::Node, "CPU time of others", Unit::Ns, |it| both(it.user_ns, it.system_ns)),
    (Group::Node, "stolen CPU time", Unit::Ns, |it| it.steal_ns),
    (Group::Node, "CPU pressure", Unit::Ns, |it| it.cpu_pressure_ns),
    (Group::Node, "memory pressure", Unit::Ns, |it| it.memory_pressure_ns),
    (Group::Node, "I/O pressure", Unit::Ns, |it| it.io_pressure_ns),
    (Group::Node, "disk traffic", Unit::Bytes, |it| {
        both(it.disk_read_bytes, it.disk_written_bytes)
    }),
    (Group::Network, "network traffic", Unit::Bytes, |it| {
        both(it.network_received_bytes, it.network_sent_bytes)
    }),
    (Group::Network, "InfiniBand traffic", Unit::Bytes, |it| {
        both(it.infiniband_received_bytes, it.infiniband_sent_bytes)
    }),
];

fn both(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    Some(a?.saturating_add(b?))
}

pub fn add(facts: &mut Facts, run: &Run, hosts: &BTreeMap<&str, Vec<&Member>>) -> Result<()> {
    let (mut frequency_hz, mut available_bytes) = (f64::NAN, f64::NAN);
    for members in hosts.values() {
        let (mut rows, mut own_ns) = (Vec::new(), 0.0);
        for Member { process, row, .. } in members {
            run.rows(&METRICS, process)?.try_for_each(|row| row.map(|row| rows.push(row)))?;
            let threads = run.read(&BINDINGS, process)?.into_iter().filter_map(|it| it.running_ns);
            own_ns += threads.chain([row.collector_ns]).map(|ns| ns as f64).sum::<f64>();
        }
        let known = |read: Read| rows.iter().filter_map(read).map(|it| it as f64);
        for (at, (group, name, unit, read)) in AMOUNTS.into_iter().enumerate() {
            let periods = rows.iter().filter(|it| read(it).is_some());
            let covered_ns = periods.fold(0, |sum, it| it.duration_ns.saturating_add(sum));
            if covered_ns < SHORTEST_NS {
                continue;
            }
            let (all, own) = (known(read).sum::<f64>(), if at == 0 { own_ns } else { 0.0 });
            let sum = (all - own).max(0.0);
            // The metrics miss more of a shorter run, which would otherwise seem to have had less load.
            let rate = all / covered_ns as f64 - own / stay_ns(members).max(1) as f64;
            let key = Key { group, name: name.into(), unit, accrues: true };
            let highest = facts.rates.entry(key.clone()).or_insert(0.0);
            *highest = highest.max(rate * 1e9);
            if let Value::Number(most) = facts.values.entry(key).or_insert(Value::Number(sum)) {
                *most = most.max(sum);
            }
        }
        // The least of more readings is lower, so that would follow the run's length.
        let usual = |read| laggard_learn::statistics::median(known(read));
        frequency_hz = frequency_hz.min(usual(|it| it.frequency_hz));
        available_bytes = available_bytes.min(usual(|it| it.available_bytes));
    }
    facts.put(Group::Node, "CPU frequency in MHz", Unit::Number, (frequency_hz / 1e6).round());
    facts.put(Group::Node, "available memory", Unit::Bytes, available_bytes);
    Ok(())
}
