//! What the counts support.

use std::collections::{BTreeMap, BTreeSet};

use laggard_dump::tables::FirstTouch;
use laggard_locality::PARTS;

use super::model::{Finding, Memory, Object};

/// With fewer samples than this, a share is too unsure for a finding.
pub const FEWEST_SAMPLES: u64 = 20;
/// A finding needs this share of an object's samples or writes, and the next of the whole run's.
const SHARE_OF_OBJECT: f64 = 0.2;
const SHARE_OF_RUN: f64 = 0.01;
/// Touching this much of an object first is initialising it alone.
const ALONE: f64 = 0.9;

/// The thread that touched most of an object first.
pub struct Toucher<'a> {
    /// Where it touched most.
    pub row: &'a FirstTouch,
    pub share: f64,
    pub threads: usize,
}

/// Shares are of the object's parts and not of faults, because one fault may bring a huge page.
/// `None` unless the faults reach over half of the object: the rest was touched unseen.
pub fn toucher(rows: &[FirstTouch]) -> Option<Toucher<'_>> {
    let mut parts: BTreeMap<u64, BTreeSet<u32>> = BTreeMap::new();
    for row in rows {
        row.parts.iter().for_each(|&part| _ = parts.entry(part).or_default().insert(row.thread));
    }
    if parts.last_key_value()?.0 - parts.first_key_value()?.0 < PARTS as u64 / 2 {
        return None;
    }
    // Two faults at the ends, such as an allocator's own, say nothing of what lies between.
    if parts.len() < 4 {
        return None;
    }
    let mut shares: BTreeMap<u32, f64> = BTreeMap::new();
    for threads in parts.values() {
        threads.iter().for_each(|&it| *shares.entry(it).or_default() += 1.0 / threads.len() as f64);
    }
    let (&thread, share) = shares.iter().rev().max_by(|a, b| a.1.total_cmp(b.1))?;
    let own = rows.iter().filter(|row| row.thread == thread);
    let row = own.max_by_key(|row| (row.parts.len(), row.faults, row.instruction))?;
    Some(Toucher { row, share: share / parts.len() as f64, threads: shares.len() })
}

pub fn findings(object: &Object, memory: &Memory) -> Vec<Finding> {
    let run = memory.counts.samples.filter(|_| memory.source == object.source).unwrap_or(0);
    let matters = |part: u64, whole: u64| {
        part >= FEWEST_SAMPLES
            && part as f64 >= (SHARE_OF_OBJECT * whole as f64).max(SHARE_OF_RUN * run as f64)
    };
    let mut findings = Vec::new();
    if matters(object.counts.remote.unwrap_or(0), object.counts.known()) {
        // A lone thread that has moved to another node is not helped by initialising in parallel.
        let is_used_by_team = object.threads.windows(2).any(|pair| pair[0].rank == pair[1].rank);
        let is_serial = object.first_touch.as_ref().is_some_and(|touch| touch.share >= ALONE);
        findings.push(if is_serial && is_used_by_team {
            Finding::SerialFirstTouch
        } else {
            Finding::Remote
        });
    }
    let [writes, line, address] =
        [object.writes, object.shared_line, object.shared_address].map(Option::unwrap_or_default);
    if matters(line, writes) {
        findings.push(if address > line / 2 {
            Finding::TrueSharing
        } else {
            Finding::FalseSharing
        });
    }
    findings
}
