//! Call-stack samples, summed by region and by the names of their functions.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::STACKS;
use laggard_record::{Context, Kind};
use serde::Serialize;

use super::counters::region_of;
use crate::frames::Frames;
use crate::report::add;
use crate::report::labels::{Labels, Place};
use crate::terminal::{percent, shorten};

#[derive(Clone, Serialize)]
pub(super) struct Stack {
    region: Option<String>,
    /// Innermost first.
    functions: Vec<String>,
    samples: u64,
}

type Key = (Option<(Kind, Place)>, Vec<String>);

#[derive(Default)]
pub(super) struct Sums {
    frames: Frames,
    samples: BTreeMap<Key, u64>,
}

impl Sums {
    pub fn add(
        &mut self,
        run: &Run,
        process: &str,
        contexts: &[Context],
        places: &[Place],
    ) -> Result<()> {
        let stacks = run.read(&STACKS, process)?;
        let names = self.frames.names(run, process, &stacks)?;
        for stack in stacks {
            let context = contexts.get(stack.context.index()).filter(|it| it.kind != Kind::Root);
            let frames = stack.modules.into_iter().zip(stack.addresses);
            let functions = frames.map_while(|frame| names.get(&frame).cloned()).collect();
            let key = (context.map(|it| region_of(it, places)), functions);
            add(self.samples.entry(key).or_default(), stack.samples);
        }
        Ok(())
    }

    /// Most samples first.
    pub fn finish(self, labels: &Labels) -> Vec<Stack> {
        let stack = |((region, functions), samples): (Key, u64)| {
            let region = region.map(|(kind, place)| labels.name(kind, &place));
            Stack { region, functions, samples }
        };
        let mut stacks: Vec<Stack> = self.samples.into_iter().map(stack).collect();
        stacks.sort_by_key(|stack| std::cmp::Reverse(stack.samples));
        stacks
    }
}

/// The innermost functions, in at most `room` lines.
pub(super) fn table(stacks: &[Stack], room: usize) -> String {
    let (mut sums, mut total) = (BTreeMap::new(), 0);
    for stack in stacks {
        let function = stack.functions.first().map_or("unknown", String::as_str);
        add(sums.entry((function, stack.region.as_deref())).or_default(), stack.samples);
        add(&mut total, stack.samples);
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, samples)| std::cmp::Reverse(*samples));
    let mut out = String::new();
    for ((function, region), samples) in sums.into_iter().take(room.saturating_sub(2)) {
        if out.is_empty() {
            out = format!(
                "\n{:<34} {:<28} {:>9} {:>6}\n",
                "Sampled functions", "in", "samples", "share"
            );
        }
        let (function, region) = (shorten(function, 32), shorten(region.unwrap_or(""), 28));
        let share = percent(samples as f64 / total.max(1) as f64);
        let _ = writeln!(out, "  {function:<32} {region:<28} {samples:>9} {share:>6}");
    }
    out
}
