//! Address samples for the memory views: all of them, or an even random choice with weights.

mod describe;
mod machine;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use laggard_dump::tables::{ADDRESS_SAMPLES, AddressSample, LOCALITY, Traffic};
use laggard_report::Report;
use laggard_run::survey::Survey;
use serde::Serialize;

use super::names::Names;
use describe::Describer;

/// For each source.
const MOST_SAMPLES: usize = 16_000;
const MOST_HOSTS: usize = 16;

#[derive(Default, Serialize)]
pub struct Samples {
    /// The one that the report's counts are from.
    source: Option<String>,
    /// Whether there is no trace, so that a row is a sum with no time, index or CPU.
    is_summary: bool,
    /// Whether some were left out.
    is_thinned: bool,
    hosts: Vec<machine::Host>,
    omitted_hosts: usize,
    names: Names,
    rows: Vec<Sample>,
}

/// Names are numbers in `names`, and `host` is a place in `hosts`.
#[derive(Default, Serialize)]
struct Sample {
    source: u32,
    host: usize,
    object: u32,
    line: u32,
    /// The samples that it stands for.
    weight: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu_node: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    page_node: Option<u32>,
    /// The element, or the byte if the object has none, and how many of those it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<(u64, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latency: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<u64>,
}

enum Row {
    One(AddressSample),
    Sum(Traffic),
}

/// The rows of highest priority: a row's weight over a random fraction. With the highest priority
/// that was turned away as the least weight, every sum is estimated without bias.
#[derive(Default)]
struct Choice {
    /// Each with its priority and its process.
    kept: Vec<(f64, usize, Row)>,
    threshold: f64,
    seen: u64,
}

impl Choice {
    fn offer(&mut self, member: usize, weight: u64, row: Row) {
        // SplitMix64's mixer, so that the choice is repeatable and cannot fall in step with a loop.
        self.seen += 1;
        let mix = |bits: u64, (shift, by): (u32, u64)| (bits ^ bits >> shift).wrapping_mul(by);
        let rounds = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
        let bits = rounds.into_iter().fold(self.seen.wrapping_mul(0x9e37_79b9_7f4a_7c15), mix);
        let priority = weight as f64 * u64::MAX as f64 / bits.max(1) as f64;
        if priority > self.threshold {
            self.kept.push((priority, member, row));
        }
        if self.kept.len() >= 2 * MOST_SAMPLES {
            self.trim();
        }
    }

    fn trim(&mut self) {
        if self.kept.len() > MOST_SAMPLES {
            let order = |a: &(f64, _, _), b: &(f64, _, _)| b.0.total_cmp(&a.0);
            self.threshold = self.kept.select_nth_unstable_by(MOST_SAMPLES, order).1.0;
            self.kept.truncate(MOST_SAMPLES);
        }
    }
}

pub fn gather(survey: &mut Survey, report: &Report) -> Result<Option<Samples>> {
    let Some(memory) = &report.memory else { return Ok(None) };
    let run = survey.run;
    let is_summary = !survey.members.iter().any(|it| run.has(&ADDRESS_SAMPLES, it.process));
    let mut samples = Samples {
        source: memory.source.as_deref().map(super::text),
        is_summary,
        ..Samples::default()
    };
    let mut hosts: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (at, member) in survey.members.iter().enumerate() {
        hosts.entry(member.row.host.clone()).or_default().push(at);
    }
    samples.omitted_hosts = hosts.len().saturating_sub(MOST_HOSTS);
    let (mut choices, mut host_of) = (BTreeMap::<Arc<str>, Choice>::new(), BTreeMap::new());
    let mut offer = |source: Arc<str>, member, weight, row| {
        if laggard_locality::Source::ALL.iter().any(|it| it.name() == &*source)
            && &*source != "first-touch"
        {
            choices.entry(source).or_default().offer(member, weight, row);
        }
    };
    for (host, members) in hosts.iter().take(MOST_HOSTS) {
        let processes: Vec<_> = members.iter().map(|&at| survey.members[at].process).collect();
        for (&member, process) in members.iter().zip(&processes) {
            host_of.insert(member, samples.hosts.len());
            for row in run.rows(&ADDRESS_SAMPLES, process)? {
                let row = row?;
                offer(row.source.clone(), member, 1, Row::One(row));
            }
            for row in if is_summary { run.read(&LOCALITY, process)? } else { Vec::new() } {
                offer(row.source.clone(), member, row.samples, Row::Sum(row));
            }
        }
        samples.hosts.push(machine::host(run, host, &processes)?);
    }

    let mut by_member: BTreeMap<usize, Vec<(u32, f64, Row)>> = BTreeMap::new();
    for (source, mut choice) in choices {
        choice.trim();
        samples.is_thinned |= choice.threshold > 0.0;
        let source = samples.names.id(&source);
        for (_, member, row) in choice.kept {
            by_member.entry(member).or_default().push((source, choice.threshold, row));
        }
    }
    for (member, rows) in by_member {
        let mut describer = Describer::new(survey, member)?;
        for (source, least, row) in rows {
            let sample = match row {
                Row::One(row) => describer.sample(survey, &row, &mut samples.names),
                Row::Sum(row) => describer.sum(&row, &mut samples.names),
            };
            let weight = sample.weight.max(least as f32);
            samples.rows.push(Sample { source, host: host_of[&member], weight, ..sample });
        }
    }
    samples.rows.sort_by_key(|row| row.time);
    Ok(Some(samples))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_keeps_the_sums_of_a_pattern_that_repeats() {
        let mut choice = Choice::default();
        (0..1_000_000).for_each(|at| choice.offer(at % 4, 1, Row::Sum(Traffic::default())));
        choice.trim();
        let firsts = choice.kept.iter().filter(|(_, member, _)| *member == 0).count();
        assert_eq!(choice.kept.len(), MOST_SAMPLES);
        assert!((firsts as f64 * choice.threshold / 250_000.0 - 1.0).abs() < 0.05);
    }
}
