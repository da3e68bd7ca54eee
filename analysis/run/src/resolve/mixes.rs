//! The instruction mixes of loops, which are stored so that a run outlives its program.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{MODULES, POLICY_LOOPS, POLICY_MIXES, PolicyLoop, PolicyMix};
use laggard_symbols::CLASSES;

use super::Resolver;

impl Resolver {
    /// A process's mixes: those that are stored, and any more that can be decoded now.
    pub fn mixes(&mut self, run: &Run, process: &str) -> Result<Vec<PolicyMix>> {
        let (mut rows, mut loops) =
            (run.read(&POLICY_MIXES, process)?, run.read(&POLICY_LOOPS, process)?);
        let known: std::collections::HashSet<u32> = rows.iter().map(|it| it.loop_id).collect();
        loops.retain(|it| !known.contains(&it.loop_id));
        if loops.is_empty() {
            return Ok(rows);
        }
        let (stored, modules) = (rows.len(), run.read(&MODULES, process)?);
        let started_ns = run.process(process)?.0.start_unix_ns;
        let ran_at = SystemTime::UNIX_EPOCH + Duration::from_nanos(started_ns);
        for PolicyLoop { loop_id, module, address, .. } in loops {
            let module = modules.iter().find(|it| Some(it.module) == module);
            let counts = module.and_then(|it| self.binary(it, ran_at)?.mix(address?));
            let named = CLASSES.into_iter().map(String::from).zip(counts.into_iter().flatten());
            rows.extend(named.map(|(class, instructions)| PolicyMix {
                loop_id,
                class,
                instructions,
            }));
        }
        if rows.len() > stored
            && let Err(error) = run.store(&POLICY_MIXES, process, rows.iter().cloned())
        {
            self.store_error = Some(error);
        }
        Ok(rows)
    }
}
