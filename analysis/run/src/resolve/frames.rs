//! Finds the functions and lines of a run's samples, and stores them in it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{
    FRAMES, Frame, HotSpot, MODULES, SAMPLES, SPOT_FRAMES, SpotFrame, Stack,
};
use laggard_record::{Module, is_runtime};
use laggard_symbols::{Binary, Location};

use super::ran_at;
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

    /// The frames at each instruction of `spots` that is the program's, outermost first. One whose
    /// function is unknown is named after its file.
    pub fn of_spots(
        &mut self,
        run: &Run,
        process: &str,
        spots: &[HotSpot],
    ) -> Result<HashMap<(u32, u64), Vec<SpotFrame>>> {
        let mut frames: HashMap<_, Vec<SpotFrame>> = HashMap::new();
        let codes: BTreeSet<_> = spots.iter().filter_map(|it| it.module.zip(it.address)).collect();
        if codes.is_empty() {
            return Ok(frames);
        }
        for frame in run.read(&SPOT_FRAMES, process)? {
            frames.entry((frame.module, frame.address)).or_default().push(frame);
        }
        let (modules, ran_at, stored) =
            (run.read(&MODULES, process)?, ran_at(run, process)?, frames.len());
        let modules: HashMap<_, _> =
            modules.iter().filter(|it| !is_runtime(&it.path)).map(|it| (it.module, it)).collect();
        let codes = || codes.iter().filter_map(|&code| Some((code, *modules.get(&code.0)?)));
        for (code @ (module, address), file) in codes() {
            if !frames.contains_key(&code)
                && let Some(binary) = self.binary(file, ran_at)
            {
                let spins = Some(binary.spins_at(address));
                let frame = |(depth, Location { function, file, line, .. })| SpotFrame {
                    module,
                    address,
                    depth,
                    function,
                    file,
                    line,
                    spins,
                };
                frames.insert(code, (0..).zip(binary.inlined_at(address)).map(frame).collect());
            }
        }
        if frames.len() > stored {
            // A run may be read-only, which is no obstacle to a report.
            let rows = codes().filter_map(|(code, _)| frames.get(&code)).flatten();
            let _ = run.store(&SPOT_FRAMES, process, rows.cloned());
        }
        for (code, file) in codes() {
            let outermost =
                &mut frames.entry(code).or_insert_with(|| vec![SpotFrame::default()])[0];
            if outermost.function.is_none() && outermost.file.is_none() {
                outermost.function = Some(format!("[{}]", file_name(&file.path)));
            }
        }
        Ok(frames)
    }

    /// Those of some instructions of the program's that are in a loop which only waits. That takes no debug information.
    pub fn spinning(
        &mut self,
        run: &Run,
        process: &str,
        codes: impl Iterator<Item = (u32, u64)>,
    ) -> Result<BTreeSet<(u32, u64)>> {
        let stored = run.read(&SPOT_FRAMES, process)?.into_iter();
        let stored: HashMap<_, _> = stored.map(|it| ((it.module, it.address), it.spins)).collect();
        let (modules, ran_at) = (run.read(&MODULES, process)?, ran_at(run, process)?);
        let mut decode = |(id, address)| {
            let module = modules.iter().find(|it| it.module == id && !is_runtime(&it.path))?;
            Some(self.binary(module, ran_at)?.spins_at(address))
        };
        let mut spins = |code| stored.get(&code).copied().unwrap_or_else(|| decode(code));
        Ok(codes.filter(|&code| spins(code) == Some(true)).collect())
    }

    fn binary(&mut self, module: &Module, ran_at: SystemTime) -> Option<&Binary> {
        let open = || {
            Binary::open_lazily(Path::new(&module.path), module.build_id.as_deref(), ran_at).ok()
        };
        self.0.entry((module.path.clone(), module.build_id.clone())).or_insert_with(open).as_ref()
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
        let ran_at = ran_at(run, process)?;
        for key @ (id, address) in codes {
            let Some(module) = modules.iter().find(|it| u64::from(it.module) == id) else {
                continue;
            };
            if !frames.contains_key(&key)
                && let Some(binary) = self.binary(module, ran_at)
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
