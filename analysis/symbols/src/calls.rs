//! Reads the x86-64 code around a call into the OpenMP runtime.
//!
//! A return address alone misleads. GCC gives the call the line of some earlier statement, and a
//! tail call returns to the caller's caller. The outlined body, passed as an argument, does not.

use std::collections::{HashMap, HashSet};

use iced_x86::{
    Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

/// GCC passes the body first, and Clang third.
const BODY_ARGUMENTS: [Register; 2] = [Register::RDI, Register::RDX];

/// A call, or a jump out of the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Call {
    pub address: u64,
    /// The address after it.
    pub next: u64,
    /// `None` if indirect.
    pub target: Option<u64>,
    pub is_tail: bool,
    /// The outlined body among its arguments, if that is certain.
    pub body: Option<u64>,
}

/// The calls of the function whose `code` is at `start`.
pub(crate) fn calls(code: &[u8], start: u64, is_body: impl Fn(u64) -> bool) -> Vec<Call> {
    let instructions: Vec<Instruction> = Decoder::with_ip(64, code, start, 0).into_iter().collect();
    let direct = |at: &Instruction| Some(at.near_branch_target()).filter(|&target| target != 0);
    let joins: HashSet<u64> = instructions.iter().filter_map(direct).collect();
    let loaded_body = |at: &Instruction| loaded_address(at).filter(|&address| is_body(address));
    let destination = |at: &Instruction| at.op0_register().full_register();

    // A load may be hoisted out of a loop. It is trusted from afar only if the register is given no
    // other body anywhere in the function.
    let mut hoisted: HashMap<Register, Option<u64>> = HashMap::new();
    for at in &instructions {
        if let Some(body) = loaded_body(at).filter(|_| !BODY_ARGUMENTS.contains(&destination(at))) {
            hoisted
                .entry(destination(at))
                .and_modify(|known| *known = known.filter(|&old| old == body))
                .or_insert(Some(body));
        }
    }

    let mut factory = InstructionInfoFactory::new();
    // The registers written since the start of this straight run of code.
    let mut written: HashMap<Register, Option<u64>> = HashMap::new();
    let mut found = Vec::new();
    for at in &instructions {
        if joins.contains(&at.ip()) {
            written.clear();
        }
        let is_outside =
            |target: u64| !(start..start.saturating_add(code.len() as u64)).contains(&target);
        let is_tail = match at.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => false,
            FlowControl::UnconditionalBranch if direct(at).is_some_and(is_outside) => true,
            FlowControl::IndirectBranch if at.is_ip_rel_memory_operand() => true,
            _ => {
                let is_copy = at.mnemonic() == Mnemonic::Mov && at.op1_kind() == OpKind::Register;
                let source = at.op1_register().full_register();
                let copied = || *written.get(&source).or(hoisted.get(&source))?;
                let value = if is_copy { copied() } else { loaded_body(at) };
                for used in factory.info(at).used_registers() {
                    if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                        written.insert(used.register().full_register(), value);
                    }
                }
                continue;
            }
        };
        let body = BODY_ARGUMENTS.iter().find_map(|argument| *written.get(argument)?);
        found.push(Call {
            address: at.ip(),
            next: at.next_ip(),
            target: direct(at),
            is_tail,
            body,
        });
        written.retain(|register, _| !BODY_ARGUMENTS.contains(register));
    }
    found
}

/// The addresses in its own module that the function whose `code` is at `start` puts in registers.
pub(crate) fn addresses_taken(code: &[u8], start: u64) -> Vec<u64> {
    let instructions = Decoder::with_ip(64, code, start, 0).into_iter();
    let loads = instructions.filter(|at| at.mnemonic() == Mnemonic::Lea);
    loads.filter_map(|at| loaded_address(&at)).collect()
}

pub(crate) fn loaded_address(at: &Instruction) -> Option<u64> {
    match (at.mnemonic(), at.op0_kind()) {
        (Mnemonic::Lea, _) if at.is_ip_rel_memory_operand() => Some(at.ip_rel_memory_address()),
        (Mnemonic::Mov, OpKind::Register) => at.try_immediate(1).ok(),
        _ => None,
    }
}
