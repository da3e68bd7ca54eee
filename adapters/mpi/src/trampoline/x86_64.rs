//! The machine code for x86-64.

use std::arch::naked_asm;

use crate::aliases::{CAPACITY, CODE_BYTES, ENTRIES};

/// Calls the `dispatch` of the entry in `r11`. The unwinding directives let a C++ exception that an error handler
/// throws pass through.
#[unsafe(naked)]
pub unsafe extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov rdi, r11",
        "mov rsi, rsp",
        "call [r11]",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
    )
}

/// The code of every alias, one after another.
#[unsafe(naked)]
pub unsafe extern "C" fn aliases() {
    naked_asm!(
        ".set .Lalias, 0",
        ".rept {capacity}",
        "2:",
        "mov r11, [rip + {entries} + 8 * .Lalias]",
        "jmp {trampoline}",
        ".org 2b + {bytes}, 0xcc",
        ".set .Lalias, .Lalias + 1",
        ".endr",
        capacity = const CAPACITY,
        bytes = const CODE_BYTES,
        entries = sym ENTRIES,
        trampoline = sym trampoline,
    )
}

/// The code of an exported name.
macro_rules! enter {
    ($entry:path) => {
        std::arch::naked_asm!("lea r11, [rip + {}]", "jmp {}", sym $entry, sym $crate::trampoline::trampoline)
    };
}

pub(crate) use enter;
