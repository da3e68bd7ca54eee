//! Two words of initial-exec thread-local storage. Rust's own, in a shared library, costs a call to
//! `__tls_get_addr` for each event, and that call may allocate.

/// The word that holds the thread's recorder.
#[inline(always)]
pub(crate) fn get() -> usize {
    words::get::<0>()
}

#[inline(always)]
pub(crate) fn set(value: usize) {
    words::set::<0>(value);
}

#[inline(always)]
pub(crate) fn is_undisturbed() -> bool {
    words::get::<1>() != 0
}

pub(crate) fn set_undisturbed(value: bool) {
    words::set::<1>(value.into());
}

#[cfg(target_arch = "x86_64")]
mod words {
    use std::arch::{asm, global_asm};

    global_asm!(
        ".pushsection .tbss.laggard_thread_slot,\"awT\",@nobits",
        ".p2align 3",
        ".globl laggard_thread_slot",
        ".hidden laggard_thread_slot",
        ".type laggard_thread_slot,@object",
        "laggard_thread_slot: .zero 16",
        ".popsection",
    );

    #[inline(always)]
    fn offset() -> isize {
        let offset;
        // SAFETY: this reads the offset that the loader stored for the symbol above.
        unsafe {
            asm!(
                "mov {}, qword ptr [rip + laggard_thread_slot@GOTTPOFF]",
                out(reg) offset,
                options(nostack, nomem, pure, preserves_flags),
            );
        }
        offset
    }

    #[inline(always)]
    pub fn get<const AT: usize>() -> usize {
        let value;
        // SAFETY: the offset is that of this thread's words, and `AT` is 0 or 1.
        unsafe {
            asm!("mov {}, fs:[{} + {}]", lateout(reg) value, in(reg) offset(), const 8 * AT, options(nostack, readonly, preserves_flags))
        };
        value
    }

    #[inline(always)]
    pub fn set<const AT: usize>(value: usize) {
        // SAFETY: as above.
        unsafe {
            asm!("mov fs:[{} + {}], {}", in(reg) offset(), const 8 * AT, in(reg) value, options(nostack, preserves_flags))
        };
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod words {
    use std::cell::Cell;

    thread_local!(static WORDS: [Cell<usize>; 2] = const { [Cell::new(0), Cell::new(0)] });

    #[inline(always)]
    pub fn get<const AT: usize>() -> usize {
        WORDS.with(|words| words[AT].get())
    }

    #[inline(always)]
    pub fn set<const AT: usize>(value: usize) {
        WORDS.with(|words| words[AT].set(value));
    }
}
