//! The machine code for x86-64.

use std::arch::naked_asm;

use super::{CALLER_OF_BODIES_BYTES, MAX_ENTRIES, WRAPPER_BYTES, dispatch};

/// The wrappers, and then their trampoline.
#[unsafe(naked)]
pub unsafe extern "C" fn wrappers() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Llaggard_entry, 0",
        ".rept {count}",
        ".balign {bytes}",
        "endbr64",
        "mov r11d, offset .Llaggard_entry",
        "jmp 2f",
        ".set .Llaggard_entry, .Llaggard_entry + 1",
        ".endr",
        "2:",
        ".irp register, r9, r8, rcx, rdx, rsi, rdi",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov rdi, rsp",
        "mov esi, r11d",
        "sub rsp, 8",
        ".cfi_adjust_cfa_offset 8",
        "call {dispatch}",
        "test rdx, rdx",
        "jnz 3f",
        ".cfi_remember_state",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_restore_state",
        "3:",
        "mov r11, rdx",
        ".irp register, rax, rdi, rsi, rdx, rcx, r8, r9",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "jmp r11",
        ".cfi_endproc",
        count = const MAX_ENTRIES,
        bytes = const WRAPPER_BYTES,
        dispatch = sym dispatch,
    )
}

/// Calls an outlined body, from an address that can be recognised.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_body(data: usize, body: usize) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        "call rsi",
        "pop rbp",
        ".cfi_adjust_cfa_offset -8",
        ".cfi_restore rbp",
        "ret",
        ".skip {bytes}",
        ".cfi_endproc",
        bytes = const CALLER_OF_BODIES_BYTES,
    )
}
