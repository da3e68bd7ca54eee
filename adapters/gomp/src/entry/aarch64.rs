//! The machine code for AArch64.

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
        "hint 34",
        "mov x9, .Llaggard_entry",
        "b 2f",
        ".set .Llaggard_entry, .Llaggard_entry + 1",
        ".endr",
        "2:",
        "stp x29, x30, [sp, -96]!",
        ".cfi_adjust_cfa_offset 96",
        ".cfi_offset x29, -96",
        ".cfi_offset x30, -88",
        "mov x29, sp",
        "stp x0, x1, [sp, 24]",
        "stp x2, x3, [sp, 40]",
        "stp x4, x5, [sp, 56]",
        "stp x6, x7, [sp, 72]",
        "str x30, [sp, 88]",
        "add x0, sp, 24",
        "mov x1, x9",
        "bl {dispatch}",
        "mov x16, x1",
        "cbz x16, 3f",
        "ldp x0, x1, [sp, 24]",
        "ldp x2, x3, [sp, 40]",
        "ldp x4, x5, [sp, 56]",
        "ldp x6, x7, [sp, 72]",
        "3:",
        "ldp x29, x30, [sp], 96",
        ".cfi_adjust_cfa_offset -96",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "cbz x16, 4f",
        "br x16",
        "4:",
        "ret",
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
        "stp x29, x30, [sp, -16]!",
        ".cfi_adjust_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        "blr x1",
        "ldp x29, x30, [sp], 16",
        ".cfi_adjust_cfa_offset -16",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".skip {bytes}",
        ".cfi_endproc",
        bytes = const CALLER_OF_BODIES_BYTES,
    )
}
