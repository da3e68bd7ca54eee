//! The memory operand that a timer's tick fell on, from x86-64 code and registers.
//!
//! An interrupt waits for the slow instruction to retire, so that is usually the one *before* the
//! instruction pointer. Its address can be computed unless it overwrote one of its own registers.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, OpAccess, Register,
    UsedMemory,
};

/// The kernel's order.
const REGISTERS: [Register; 16] = {
    use Register::*;
    [RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15]
};
/// The longest instruction.
pub(crate) const MAX_LENGTH: usize = 15;

#[derive(Clone, Copy)]
pub(crate) struct Operand {
    /// The instruction's address.
    pub instruction: u64,
    memory: UsedMemory,
}

impl Operand {
    /// Decodes around `ip`, which is `before` bytes into `code`.
    pub fn at(code: &[u8], before: usize, ip: u64) -> Option<Self> {
        let here = Decoder::with_ip(64, code.get(before..)?, ip, DecoderOptions::NONE).decode();
        // A repeated string instruction is interrupted in the middle.
        let previous = previous(&code[..before], ip).filter(|_| !here.is_string_instruction());
        previous.and_then(|it| Self::of(&it, true)).or_else(|| Self::of(&here, false))
    }

    fn of(instruction: &Instruction, has_run: bool) -> Option<Self> {
        let has_left = has_run && instruction.flow_control() != FlowControl::Next;
        if instruction.is_invalid() || instruction.is_stack_instruction() || has_left {
            return None;
        }
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(instruction);
        let memory = *info.used_memory().iter().find(|it| it.access() != OpAccess::NoMemAccess)?;
        let inputs = [memory.base(), memory.index()].map(Register::full_register);
        let is_spoilt = (info.used_registers().iter())
            .any(|used| writes(used.access()) && inputs.contains(&used.register().full_register()));
        let operand = Self { instruction: instruction.ip(), memory };
        (!(has_run && is_spoilt) && operand.address(&[0; 16]).is_some()).then_some(operand)
    }

    pub fn is_write(&self) -> bool {
        writes(self.memory.access())
    }

    /// `None` if it needs a register that is not sampled: thread-local data, or a gather.
    pub fn address(&self, registers: &[u64]) -> Option<u64> {
        self.memory.virtual_address(0, |register, _, _| match register {
            Register::CS | Register::DS | Register::ES | Register::SS => Some(0),
            _ => {
                let at = REGISTERS.iter().position(|&it| it == register.full_register())?;
                registers.get(at).copied().filter(|_| register.size() >= 4)
            }
        })
    }
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

/// The instruction that ends at `ip`, where `code` does. Decoding that starts inside an instruction
/// falls into step within a few more, so the longest sweep that ends exactly there is believed.
fn previous(code: &[u8], ip: u64) -> Option<Instruction> {
    (0..code.len().min(2 * MAX_LENGTH)).find_map(|skip| {
        let start = ip - (code.len() - skip) as u64;
        let mut decoder = Decoder::with_ip(64, &code[skip..], start, DecoderOptions::NONE);
        decoder.iter().try_fold(None, |_, it| (!it.is_invalid()).then_some(Some(it)))?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOP: &[u8] = &[0x90];

    /// Register k holds `0x1000 * (k + 1)`, and the instruction pointer is `0x500000`.
    fn sampled(before: &[u8], after: &[u8]) -> Option<(u64, bool)> {
        let code = [&[0x90; 40], before, after].concat();
        let operand = Operand::at(&code, 40 + before.len(), 0x50_0000)?;
        let registers: Vec<u64> = (1..=16).map(|k| 0x1000 * k).collect();
        Some((operand.address(&registers)?, operand.is_write()))
    }

    #[test]
    fn the_instruction_before_the_tick_gives_the_address() {
        // movsd xmm0, [rsi + rax*8 + 16]; mov [r9], rcx; mov eax, [rip + 0x20]
        assert_eq!(sampled(&[0xf2, 0x0f, 0x10, 0x44, 0xc6, 0x10], NOP), Some((0xd010, false)));
        assert_eq!(sampled(&[0x49, 0x89, 0x09], NOP), Some((0xa000, true)));
        assert_eq!(sampled(&[0x8b, 0x05, 0x20, 0, 0, 0], NOP), Some((0x50_0020, false)));
    }

    #[test]
    fn otherwise_the_one_at_the_tick_does() {
        // mov rax, [rax], and then mov rdx, [rbx]
        assert_eq!(sampled(&[0x48, 0x8b, 0x00], &[0x48, 0x8b, 0x13]), Some((0x2000, false)));
        // mov [r9], rcx, and then rep stosb
        assert_eq!(sampled(&[0x49, 0x89, 0x09], &[0xf3, 0xaa]), Some((0x6000, true)));
    }

    #[test]
    fn what_the_registers_cannot_tell_is_unknown() {
        for (name, code) in [
            ("mov rax, [rax]", &[0x48, 0x8b, 0x00][..]),
            ("mov eax, [rax]", &[0x8b, 0x00]),
            ("lea rdx, [rbx]", &[0x48, 0x8d, 0x13]),
            ("nop [rax]", &[0x0f, 0x1f, 0x00]),
            ("mov rdx, fs:[rbx]", &[0x64, 0x48, 0x8b, 0x13]),
            ("jmp [rbx]", &[0xff, 0x23]),
            ("vgatherdpd ymm0, [rbx + xmm1*8], ymm2", &[0xc4, 0xe2, 0xed, 0x92, 0x04, 0xcb]),
        ] {
            assert_eq!(sampled(code, NOP), None, "{name}");
        }
    }
}
