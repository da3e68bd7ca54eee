//! x86-64, with the System V ABI.

use core::arch::asm;
use core::arch::x86_64::{__cpuid, _mm_lfence, _rdtsc};

/// How many integer arguments come in registers.
pub const IN_REGISTERS: usize = 6;
/// The kernel's name for the counter, as a source of time.
pub const COUNTER_SOURCE: &str = "tsc";
/// The bits of a saved return address that are the address.
pub const ADDRESS_MASK: u64 = u64::MAX;

/// The cycle counter, unfenced.
#[inline(always)]
pub fn counter() -> u64 {
    // SAFETY: every x86-64 processor has `rdtsc`.
    unsafe { _rdtsc() }
}

/// Keeps the counter from being read before the loads that precede this.
#[inline(always)]
pub fn order_counter() {
    // SAFETY: every x86-64 processor has `lfence`.
    unsafe { _mm_lfence() }
}

/// Whether the counter keeps one rate, whatever the processor's is.
pub fn counter_is_invariant() -> bool {
    const POWER_LEAF: u32 = 0x8000_0007;
    // SAFETY: every x86-64 processor has `cpuid`. (Newer compilers know it.)
    #[allow(unused_unsafe)]
    unsafe {
        __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & (1 << 8) != 0
    }
}

/// About how often it ticks in a second.
pub fn counter_hz() -> u64 {
    2_500_000_000
}

/// The address that identifies this thread, and that its local storage is found from.
#[inline(always)]
pub fn thread_pointer() -> *const u8 {
    let pointer;
    // SAFETY: the ABI keeps the thread pointer at `fs:0`.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, pure)) };
    pointer
}

/// Starts to bring a line into the cache. The address may be any number.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch accesses nothing.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    };
}

/// The same, for a write.
#[inline(always)]
pub fn prefetch_to_write<T>(address: *const T) {
    // SAFETY: a prefetch accesses nothing, and processors that lack this one ignore it.
    unsafe {
        asm!("prefetchw [{}]", in(reg) address.addr(), options(nostack, readonly, preserves_flags))
    };
}

/// Calls `$prepare` with the first two arguments and a reference to the static `$about`, and then jumps to the
/// address that it returns, with the integer arguments and the stack as the caller made them.
#[macro_export]
macro_rules! prepare_and_jump {
    ($prepare:path, $about:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "endbr64",
            ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "lea rdx, [rip + {}]",
            "call {}",
            "mov r11, rax",
            ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "jmp r11",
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
        core::arch::naked_asm!(concat!("mov ", $crate::argument!($count), ", [rsp]"), "jmp {}", sym $inner)
    };
}

/// The register of the argument that follows so many.
#[macro_export]
macro_rules! argument {
    (1) => {
        "rsi"
    };
    (2) => {
        "rdx"
    };
    (3) => {
        "rcx"
    };
}

/// For a variadic function with `$count` named arguments: calls `$with_list` with those and a `va_list`.
///
/// ```text
/// rsp  0..48          48..176  176..200   200             208..
///      six registers  xmm0-7   a va_list  return address  the arguments that the caller stacked
/// ```
#[macro_export]
macro_rules! call_with_list {
    ($with_list:path, $count:tt) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 200",
            ".cfi_adjust_cfa_offset 200",
            "mov [rsp + 8], rsi",
            "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx",
            "mov [rsp + 32], r8",
            "mov [rsp + 40], r9",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
            "movups [rsp + 48 + 16 * \\n], xmm\\n",
            ".endr",
            "mov dword ptr [rsp + 176], {named_bytes}",
            "mov dword ptr [rsp + 180], 48",
            "lea rax, [rsp + 208]",
            "mov [rsp + 184], rax",
            "mov [rsp + 192], rsp",
            concat!("lea ", $crate::argument!($count), ", [rsp + 176]"),
            "call {with_list}",
            "add rsp, 200",
            ".cfi_adjust_cfa_offset -200",
            "ret",
            ".cfi_endproc",
            named_bytes = const 8 * $count,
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
            "endbr64",
            "mov r11, [rsp]",
            "mov [rsp], r9",
            ".cfi_register rip, r11",
            ".irp register, r8, rcx, rdx, rsi, r11",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            ".cfi_offset rip, -48",
            "lea rsi, [rsp + 8]",
            "call {}",
            "mov r11, [rsp]",
            "mov [rsp + 40], r11",
            "add rsp, 40",
            ".cfi_adjust_cfa_offset -40",
            ".cfi_offset rip, -8",
            "ret",
            ".cfi_endproc",
            sym $with_array,
        )
    };
}
