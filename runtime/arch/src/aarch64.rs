//! AArch64, with its procedure call standard. `hint 34` marks where an indirect branch may land.

use core::arch::asm;

/// How many integer arguments come in registers.
pub const IN_REGISTERS: usize = 8;
/// The kernel's name for the counter, as a source of time.
pub const COUNTER_SOURCE: &str = "arch_sys_counter";
/// The bits of a saved return address that are the address. The rest may hold its signature.
pub const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// The generic timer, unfenced.
#[inline(always)]
pub fn counter() -> u64 {
    let ticks;
    // SAFETY: Linux lets every process read it, and emulates that where a processor has a fault.
    unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, nomem, preserves_flags)) };
    ticks
}

/// Keeps the counter from being read before the loads that precede this.
#[inline(always)]
pub fn order_counter() {
    // SAFETY: barriers change nothing.
    unsafe { asm!("dsb nshld", "isb", options(nostack, preserves_flags)) };
}

/// Whether the counter keeps one rate, whatever the processor's is. The architecture demands that.
pub fn counter_is_invariant() -> bool {
    true
}

/// About how often it ticks in a second.
pub fn counter_hz() -> u64 {
    let hz;
    // SAFETY: as for the counter.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) hz, options(nostack, nomem, preserves_flags)) };
    hz
}

/// The address that identifies this thread, and that its local storage is found from.
#[inline(always)]
pub fn thread_pointer() -> *const u8 {
    let pointer;
    // SAFETY: every process may read this register.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem, pure)) };
    pointer
}

/// Starts to bring a line into the cache. The address may be any number.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch accesses nothing.
    unsafe {
        asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nostack, readonly, preserves_flags))
    };
}

/// The same, for a write.
#[inline(always)]
pub fn prefetch_to_write<T>(address: *const T) {
    // SAFETY: as above.
    unsafe {
        asm!("prfm pstl1keep, [{}]", in(reg) address.addr(), options(nostack, readonly, preserves_flags))
    };
}

/// Calls `$prepare` with the first two arguments and a reference to the static `$about`, and then jumps to the
/// address that it returns, with the integer arguments and the stack as the caller made them.
#[macro_export]
macro_rules! prepare_and_jump {
    ($prepare:path, $about:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "hint 34",
            "stp x29, x30, [sp, -96]!",
            ".cfi_adjust_cfa_offset 96",
            ".cfi_offset x29, -96",
            ".cfi_offset x30, -88",
            "stp x0, x1, [sp, 16]",
            "stp x2, x3, [sp, 32]",
            "stp x4, x5, [sp, 48]",
            "stp x6, x7, [sp, 64]",
            // Where a returned object goes.
            "str x8, [sp, 80]",
            "adrp x2, {0}",
            "add x2, x2, :lo12:{0}",
            "bl {1}",
            "mov x16, x0",
            "ldp x0, x1, [sp, 16]",
            "ldp x2, x3, [sp, 32]",
            "ldp x4, x5, [sp, 48]",
            "ldp x6, x7, [sp, 64]",
            "ldr x8, [sp, 80]",
            "ldp x29, x30, [sp], 96",
            ".cfi_adjust_cfa_offset -96",
            "br x16",
            ".cfi_endproc",
            sym $about,
            sym $prepare,
        )
    };
}

/// Jumps to `$inner` with the return address as one more argument, after the `$count` that the caller gave.
#[macro_export]
macro_rules! jump_with_caller {
    ($inner:path, $count:tt) => {
        core::arch::naked_asm!("hint 34", concat!("mov x", $count, ", x30"), "b {}", sym $inner)
    };
}

/// For a variadic function with `$count` named arguments: calls `$with_list` with those and a `va_list`.
///
/// ```text
/// sp  0..16     16..48     48..176  176..240  240..
///     x29, x30  a va_list  q0-7     x0-7      the arguments that the caller stacked
/// ```
#[macro_export]
macro_rules! call_with_list {
    ($with_list:path, $count:tt) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "hint 34",
            "stp x29, x30, [sp, -240]!",
            ".cfi_adjust_cfa_offset 240",
            ".cfi_offset x29, -240",
            ".cfi_offset x30, -232",
            "mov x29, sp",
            "stp q0, q1, [sp, 48]",
            "stp q2, q3, [sp, 80]",
            "stp q4, q5, [sp, 112]",
            "stp q6, q7, [sp, 144]",
            "stp x0, x1, [sp, 176]",
            "stp x2, x3, [sp, 192]",
            "stp x4, x5, [sp, 208]",
            "stp x6, x7, [sp, 224]",
            "add x9, sp, 240",
            "stp x9, x9, [sp, 16]",
            "add x9, sp, 176",
            "str x9, [sp, 32]",
            "mov w9, {unnamed_offset}",
            "mov w10, -128",
            "stp w9, w10, [sp, 40]",
            concat!("add x", $count, ", sp, 16"),
            "bl {with_list}",
            "ldp x29, x30, [sp], 240",
            ".cfi_adjust_cfa_offset -240",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "ret",
            ".cfi_endproc",
            unnamed_offset = const 8 * $count - 64,
            with_list = sym $with_list,
        )
    };
}

/// For a variadic function whose arguments are all words: calls `$with_array` with the first, and the address of
/// an array of the others. Those from registers go just below those that the caller stacked.
#[macro_export]
macro_rules! call_with_array {
    ($with_array:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "hint 34",
            "stp x29, x30, [sp, -80]!",
            ".cfi_adjust_cfa_offset 80",
            ".cfi_offset x29, -80",
            ".cfi_offset x30, -72",
            "mov x29, sp",
            "stp x0, x1, [sp, 16]",
            "stp x2, x3, [sp, 32]",
            "stp x4, x5, [sp, 48]",
            "stp x6, x7, [sp, 64]",
            "add x1, sp, 24",
            "bl {}",
            "ldp x29, x30, [sp], 80",
            ".cfi_adjust_cfa_offset -80",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "ret",
            ".cfi_endproc",
            sym $with_array,
        )
    };
}
