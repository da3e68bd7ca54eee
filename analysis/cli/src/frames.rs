//! Finds the functions of a run's stack samples, and stores them in it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{FRAMES, Frame, MODULES, PROCESSES, Stack};
use laggard_symbols::{Binary, Location};

/// Opens each module once, however many processes ran it.
#[derive(Default)]
pub struct Frames(HashMap<(String, Option<String>), Option<Binary>>);

impl Frames {
    /// The name of each frame of `stacks`, by module and address: its function, or else its file.
    pub fn names(
        &mut self,
        run: &Run,
        process: &str,
        stacks: &[Stack],
    ) -> Result<HashMap<(u64, u64), String>> {
        let mut names = HashMap::new();
        if stacks.is_empty() {
            return Ok(names);
        }
        let stored = run.read(&FRAMES, process)?.into_iter();
        let mut frames: BTreeMap<_, _> =
            stored.map(|frame| ((u64::from(frame.module), frame.address), frame)).collect();
        let (modules, count) = (run.read(&MODULES, process)?, frames.len());
        let started_ns = run.read(&PROCESSES, process)?.first().map_or(0, |row| row.start_unix_ns);
        let ran_at = SystemTime::UNIX_EPOCH + Duration::from_nanos(started_ns);
        for (&id, &address) in stacks.iter().flat_map(|it| it.modules.iter().zip(&it.addresses)) {
            let Some(module) = modules.iter().find(|it| u64::from(it.module) == id) else {
                continue;
            };
            let (path, key) = (Path::new(&module.path), (id, address));
            let open = || Binary::open(path, module.build_id.as_deref(), ran_at).ok();
            let identity = (module.path.clone(), module.build_id.clone());
            if !frames.contains_key(&key)
                && let Some(binary) = self.0.entry(identity).or_insert_with(open)
            {
                let Location { function, file, line, .. } = binary.source_of(address);
                frames.insert(key, Frame { module: module.module, address, function, file, line });
            }
            let file = || format!("[{}]", path.file_name().unwrap_or_default().display());
            let function = || frames.get(&key)?.function.clone();
            names.entry(key).or_insert_with(|| function().unwrap_or_else(file));
        }
        if frames.len() > count {
            // A run may be read-only, which is no obstacle to a report.
            let _ = run.store(&FRAMES, process, frames.into_values());
        }
        Ok(names)
    }
}
