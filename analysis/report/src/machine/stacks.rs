//! Call-stack samples, summed by region and by the names of their functions.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::STACKS;
use laggard_record::{Context, Kind};
use laggard_run::labels::{Labels, Place};
use laggard_run::resolve::Frames;
use serde::Serialize;

use super::counters::region_of;
use crate::add;

/// A call stack that was sampled.
#[derive(Clone, Serialize)]
pub struct Stack {
    /// The innermost one around it.
    pub region: Option<String>,
    /// Innermost first.
    pub functions: Vec<String>,
    /// How often.
    pub samples: u64,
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
