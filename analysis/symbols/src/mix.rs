//! The mix of instructions in a function's loops, and in what those call.

use std::collections::{HashSet, VecDeque};

use iced_x86::{Decoder, FlowControl, Instruction, InstructionInfoFactory, OpAccess};

use crate::Binary;
use crate::calls::loaded_address;

/// The classes of [`Binary::mix`]. An instruction may be in several.
pub const CLASSES: [&str; 9] =
    ["all", "load", "store", "float", "vector", "divide", "branch", "call", "atomic"];

/// How far calls are followed, and to how many functions.
const MAX_DEPTH: usize = 4;
const MAX_FUNCTIONS: usize = 64;

impl Binary {
    /// The number of instructions in each class that lie in a loop of the function at `start`, or
    /// of those that it calls or hands to OpenMP. A function called from a loop counts whole.
    /// `None` if the function has no symbol, or is not x86-64 code.
    pub fn mix(&self, start: u64) -> Option<[u64; CLASSES.len()]> {
        self.own_code(start)?;
        let (mut counts, mut seen) = ([0; CLASSES.len()], HashSet::from([start]));
        let mut factory = InstructionInfoFactory::new();
        let mut waiting = VecDeque::from([(start, false, 0)]);
        while let Some((start, is_in_loop, depth)) = waiting.pop_front() {
            let code = self.own_code(start).unwrap_or_default();
            let instructions: Vec<_> = Decoder::with_ip(64, &code, start, 0).into_iter().collect();
            // Going backwards, this is the lowest address to which a later jump returns.
            let mut loop_start = if is_in_loop { 0 } else { u64::MAX };
            for at in instructions.iter().rev() {
                let target = at.near_branch_target();
                if at.flow_control() != FlowControl::Call && (start..=at.ip()).contains(&target) {
                    loop_start = loop_start.min(target);
                }
                let is_repeated = at.ip() >= loop_start;
                if is_repeated {
                    let classes = counts.iter_mut().zip(classes(at, &mut factory));
                    classes.for_each(|(count, is_in)| *count += u64::from(is_in));
                }
                let other = loaded_address(at).unwrap_or(target);
                if depth < MAX_DEPTH
                    && seen.len() < MAX_FUNCTIONS
                    && self.own_function_at(other).is_some()
                    && seen.insert(other)
                {
                    waiting.push_back((other, is_repeated && other == target, depth + 1));
                }
            }
        }
        Some(counts)
    }
}

fn classes(at: &Instruction, factory: &mut InstructionInfoFactory) -> [bool; CLASSES.len()] {
    use OpAccess::*;
    let info = factory.info(at);
    let accesses =
        |kinds: [OpAccess; 4]| info.used_memory().iter().any(|it| kinds.contains(&it.access()));
    // Mnemonics are the only record of what an instruction computes.
    let name = format!("{:?}", at.mnemonic()).to_lowercase();
    let name = name.trim_start_matches('v');
    let is_packed = name.ends_with("ps") || name.ends_with("pd");
    let is_real = is_packed || name.ends_with("ss") || name.ends_with("sd");
    let computes =
        ["add", "sub", "mul", "div", "sqrt", "min", "max"].iter().any(|it| name.contains(it));
    let uses_vectors = info.used_registers().iter().any(|it| it.register().is_vector_register());
    [
        true,
        accesses([Read, CondRead, ReadWrite, ReadCondWrite]),
        accesses([Write, CondWrite, ReadWrite, ReadCondWrite]),
        computes && (name.starts_with('f') || (is_real && !name.starts_with('p'))),
        uses_vectors && (is_packed || name.starts_with('p')) && computes,
        name.contains("div") || name.contains("sqrt"),
        at.flow_control() == FlowControl::ConditionalBranch,
        matches!(at.flow_control(), FlowControl::Call | FlowControl::IndirectCall),
        at.has_lock_prefix(),
    ]
}
