//! The machine code for AArch64.

use std::arch::naked_asm;

use crate::aliases::{CAPACITY, CODE_BYTES, ENTRIES};

/// Calls the `dispatch` of the entry in `x9`. The unwinding directives let a C++ exception that an error handler
/// throws pass through.
#[unsafe(naked)]
pub unsafe extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "stp x0, x1, [sp, -80]!",
        ".cfi_adjust_cfa_offset 80",
        "stp x2, x3, [sp, 16]",
        "stp x4, x5, [sp, 32]",
        "stp x6, x7, [sp, 48]",
        "stp x29, x30, [sp, 64]",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "add x29, sp, 64",
        "mov x0, x9",
        "mov x1, sp",
        "ldr x16, [x9]",
        "blr x16",
        "ldp x29, x30, [sp, 64]",
        "add sp, sp, 80",
        ".cfi_adjust_cfa_offset -80",
        ".cfi_restore x29",
        ".cfi_restore x30",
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
        "hint 34",
        "adrp x9, {entries} + 8 * .Lalias",
        "ldr x9, [x9, :lo12:{entries} + 8 * .Lalias]",
        "b {trampoline}",
        ".org 2b + {bytes}",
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
        std::arch::naked_asm!(
            "hint 34",
            "adrp x9, {0}",
            "add x9, x9, :lo12:{0}",
            "b {1}",
            sym $entry,
            sym $crate::trampoline::trampoline,
        )
    };
}

pub(crate) use enter;
