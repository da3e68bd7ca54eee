//! Finds loops in which a thread spins until another changes something.
//!
//! Such a loop only reads memory, and carries nothing from one turn to the next. So every turn is like the
//! last, and it cannot end by itself.

use iced_x86::{
    Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register,
};

use crate::Binary;

/// No such loop is longer.
const MOST_BYTES: u64 = 48;

impl Binary {
    /// Whether the instruction at `address` is in such a loop of x86-64 code.
    pub fn spins_at(&self, address: u64) -> bool {
        let start = address.saturating_sub(MOST_BYTES);
        let decode =
            || self.code_at(start, 2 * MOST_BYTES).is_some_and(|it| spins(&it, start, address));
        *self.spins.borrow_mut().entry(address).or_insert_with(decode)
    }
}

/// `code` begins at `start`, which need not be an instruction's.
fn spins(code: &[u8], start: u64, address: u64) -> bool {
    let from = |at: u64| Decoder::with_ip(64, &code[(at - start) as usize..], at, 0).into_iter();
    let mut branches_back =
        from(address).filter(|it| (start..=address).contains(&it.near_branch_target()));
    branches_back.any(|last| {
        let turn = from(last.near_branch_target()).take_while(|it| it.ip() <= last.ip());
        only_waits(&Vec::from_iter(turn))
    })
}

fn only_waits(turn: &[Instruction]) -> bool {
    let (Some(first), Some(last)) = (turn.first(), turn.last()) else { return false };
    let mut factory = InstructionInfoFactory::new();
    let (mut inputs, mut written, mut loads) = (Vec::<Register>::new(), Vec::new(), false);
    for at in turn.iter().filter(|it| !is_fence(it)) {
        let is_plain = match at.flow_control() {
            FlowControl::Next => only_looks(at.mnemonic()),
            FlowControl::UnconditionalBranch => at.ip() == last.ip(),
            FlowControl::ConditionalBranch => {
                !(first.next_ip()..=last.ip()).contains(&at.near_branch_target())
            }
            _ => false,
        };
        let info = factory.info(at);
        if !is_plain || info.used_memory().iter().any(|it| it.access() != OpAccess::Read) {
            return false;
        }
        loads |= !info.used_memory().is_empty();
        let other_than = |access| {
            let used = info.used_registers().iter().filter(move |it| it.access() != access);
            used.map(|it| it.register().full_register())
        };
        inputs.extend(other_than(OpAccess::Write).filter(|it| !written.contains(it)));
        written.extend(other_than(OpAccess::Read));
    }
    loads && !inputs.iter().any(|it| written.contains(it))
}

/// As compilers write `omp flush`: by its own instruction, or by a locked one that changes nothing.
fn is_fence(it: &Instruction) -> bool {
    match it.mnemonic() {
        Mnemonic::Mfence | Mnemonic::Lfence => true,
        Mnemonic::Or | Mnemonic::Add => {
            it.has_lock_prefix() && matches!(it.try_immediate(1), Ok(0))
        }
        _ => false,
    }
}

/// Any other instruction may be work, or read a clock.
fn only_looks(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(
        mnemonic,
        Mov | Movzx | Movsx | Movsxd | Cdqe | Lea | Cmp | Test | And | Bt | Nop | Pause
    )
}

#[cfg(test)]
mod tests {
    /// Each is a loop, from its first instruction to its last.
    #[test]
    fn only_a_loop_that_cannot_end_by_itself_spins() {
        let loops: [(&str, &[u8], bool); 9] = [
            (
                "lock or [rsp],0; cmp [rax],1; je",
                b"\xf0\x48\x83\x0c\x24\0\x83\x38\x01\x74\xf5",
                true,
            ),
            ("lock or [rax],2; cmp [rax],1; je", b"\xf0\x83\x08\x02\x83\x38\x01\x74\xf7", false),
            ("mov eax,[rdi]; cmp eax,ebx; jne", b"\x8b\x07\x39\xd8\x75\xfa", true),
            ("pause; cmp [rdi],0; jg out; jmp", b"\xf3\x90\x83\x3f\x00\x7f\x10\xeb\xf7", true),
            ("mov rdi,[rdi]; test rdi,rdi; jne", b"\x48\x8b\x3f\x48\x85\xff\x75\xf8", false),
            ("add rdi,4; cmp [rdi],ebx; jne", b"\x48\x83\xc7\x04\x39\x1f\x75\xf8", false),
            ("lea rdi,[rdi+4]; cmp [rdi],ebx; jne", b"\x48\x8d\x7f\x04\x39\x1f\x75\xf8", false),
            ("inc [rdi]; cmp [rdi],ebx; jne", b"\xff\x07\x39\x1f\x75\xfa", false),
            ("rdtsc; cmp eax,[rdi]; jb", b"\x0f\x31\x3b\x07\x72\xfa", false),
        ];
        for (text, code, spins) in loops {
            for address in [0x1000, 0x1000 + code.len() as u64 - 2] {
                assert_eq!(super::spins(code, 0x1000, address), spins, "{text}");
            }
        }
    }
}
