//! Finds the functions and lines of a run's samples, and stores them in it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{FRAMES, Frame, MODULES, PROCESSES, SAMPLES, Stack};
use laggard_symbols::{Binary, Location};

use crate::source::{self, file_name};

/// A module, and an address in its file.
type Code = (u64, u64);

/// Opens each module once, however many processes ran it.
#[derive(Default)]
pub struct Frames(HashMap<(String, Option<String>), Option<Binary>>);

impl Frames {
    /// The name of each frame of `stacks`: its function, or else its file.
    pub fn names(
        &mut self,
        run: &Run,
        process: &str,
        stacks: &[Stack],
    ) -> Result<HashMap<Code, String>> {
        let codes = stacks.iter().flat_map(|it| it.modules.iter().zip(&it.addresses));
        let codes = codes.map(|(&module, &address)| (module, address)).collect();
        self.describe(run, process, codes, |_, frame| frame.function.clone())
    }

    /// The same for the instructions of timed samples, with file and line where they are known.
    pub fn lines(&mut self, run: &Run, process: &str) -> Result<HashMap<Code, String>> {
        let mut codes = BTreeSet::new();
        for sample in run.rows(&SAMPLES, process)? {
            let sample = sample?;
            codes.extend(sample.module.map(u64::from).zip(sample.address));
        }
        self.describe(run, process, codes, |module, it| match source::is_ours(module) {
            true => Some(source::OURS.into()),
            false => source::describe(it.function.as_deref(), it.file.as_deref(), it.line),
        })
    }

    fn describe(
        &mut self,
        run: &Run,
        process: &str,
        codes: BTreeSet<Code>,
        name: impl Fn(&str, &Frame) -> Option<String>,
    ) -> Result<HashMap<Code, String>> {
        let mut names = HashMap::new();
        if codes.is_empty() {
            return Ok(names);
        }
        let stored = run.read(&FRAMES, process)?.into_iter();
        let mut frames: BTreeMap<_, _> =
            stored.map(|frame| ((u64::from(frame.module), frame.address), frame)).collect();
        let (modules, count) = (run.read(&MODULES, process)?, frames.len());
        let started_ns = run.read(&PROCESSES, process)?.first().map_or(0, |row| row.start_unix_ns);
        let ran_at = SystemTime::UNIX_EPOCH + Duration::from_nanos(started_ns);
        for key @ (id, address) in codes {
            let Some(module) = modules.iter().find(|it| u64::from(it.module) == id) else {
                continue;
            };
            let open =
                || Binary::open(Path::new(&module.path), module.build_id.as_deref(), ran_at).ok();
            let identity = (module.path.clone(), module.build_id.clone());
            if !frames.contains_key(&key)
                && let Some(binary) = self.0.entry(identity).or_insert_with(open)
            {
                let Location { function, file, line, .. } = binary.source_of(address);
                frames.insert(key, Frame { module: module.module, address, function, file, line });
            }
            let file = || format!("[{}]", file_name(&module.path));
            let named = frames.get(&key).and_then(|frame| name(&module.path, frame));
            names.insert(key, named.unwrap_or_else(file));
        }
        if frames.len() > count {
            // A run may be read-only, which is no obstacle to a report.
            let _ = run.store(&FRAMES, process, frames.into_values());
        }
        Ok(names)
    }
}
