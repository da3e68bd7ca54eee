//! Two words of thread-local storage, at the cost of one instruction.
//!
//! Rust's own, in a shared library, costs a call for each event. Initial-exec storage does not, but a
//! library that has any cannot be loaded once the process has used up its static TLS. So the words
//! are declared with a TLS descriptor, for which the loader takes static TLS if there is any, and
//! [`locate`] then notes their offset. Only where there is none does each access make a call.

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

pub(crate) use words::{Direct, locate};

#[cfg(target_arch = "x86_64")]
mod words {
    use std::arch::{asm, global_asm};
    use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

    global_asm!(
        ".pushsection .tbss.laggard_thread_slot,\"awT\",@nobits",
        ".p2align 3",
        ".globl laggard_thread_slot",
        ".hidden laggard_thread_slot",
        ".type laggard_thread_slot,@object",
        "laggard_thread_slot: .zero 16",
        ".popsection",
    );

    /// From the thread pointer, if that is the same for all threads, and otherwise 0.
    static OFFSET: AtomicIsize = AtomicIsize::new(0);

    /// This thread's offset, and the address of the descriptor. In an executable the linker
    /// replaces that with the offset too.
    #[cold]
    #[inline(never)]
    fn ask_loader() -> (isize, isize) {
        let (offset, descriptor);
        // SAFETY: this is the ABI's sequence for a TLS descriptor. Some versions of glibc do not keep
        // the registers that they should, so it is treated as a call.
        unsafe {
            asm!(
                "lea rax, [rip + laggard_thread_slot@TLSDESC]",
                "mov r12, rax",
                "call qword ptr [rax + laggard_thread_slot@TLSCALL]",
                out("rax") offset,
                out("r12") descriptor,
                clobber_abi("C"),
            );
        }
        (offset, descriptor)
    }

    pub fn locate() {
        let (offset, descriptor) = ask_loader();
        // SAFETY: a descriptor is a function and its argument, which for static TLS is the offset.
        if descriptor == offset || unsafe { (descriptor as *const isize).add(1).read() } == offset {
            OFFSET.store(offset, Relaxed);
        }
    }

    /// The recorder's word, for a path that must make no call.
    #[derive(Clone, Copy)]
    pub struct Direct(isize);

    impl Direct {
        #[inline(always)]
        pub fn find() -> Option<Self> {
            Some(OFFSET.load(Relaxed)).filter(|&offset| offset != 0).map(Self)
        }

        #[inline(always)]
        pub fn get(self) -> usize {
            self.read::<0>()
        }

        #[inline(always)]
        pub fn set(self, value: usize) {
            self.write::<0>(value);
        }

        #[inline(always)]
        fn read<const AT: usize>(self) -> usize {
            let value;
            // SAFETY: the offset is that of this thread's words, and `AT` is 0 or 1.
            unsafe {
                asm!("mov {}, fs:[{} + {}]", lateout(reg) value, in(reg) self.0, const 8 * AT, options(nostack, readonly, preserves_flags))
            };
            value
        }

        #[inline(always)]
        fn write<const AT: usize>(self, value: usize) {
            // SAFETY: as above.
            unsafe {
                asm!("mov fs:[{} + {}], {}", in(reg) self.0, const 8 * AT, in(reg) value, options(nostack, preserves_flags))
            };
        }
    }

    #[inline(always)]
    fn this_threads() -> Direct {
        Direct::find().unwrap_or_else(|| Direct(ask_loader().0))
    }

    #[inline(always)]
    pub fn get<const AT: usize>() -> usize {
        this_threads().read::<AT>()
    }

    #[inline(always)]
    pub fn set<const AT: usize>(value: usize) {
        this_threads().write::<AT>(value);
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod words {
    use std::cell::Cell;

    thread_local!(static WORDS: [Cell<usize>; 2] = const { [Cell::new(0), Cell::new(0)] });

    pub fn locate() {}

    #[derive(Clone, Copy)]
    pub struct Direct;

    impl Direct {
        pub fn find() -> Option<Self> {
            Some(Self)
        }

        pub fn get(self) -> usize {
            get::<0>()
        }

        pub fn set(self, value: usize) {
            set::<0>(value);
        }
    }

    #[inline(always)]
    pub fn get<const AT: usize>() -> usize {
        WORDS.with(|words| words[AT].get())
    }

    #[inline(always)]
    pub fn set<const AT: usize>(value: usize) {
        WORDS.with(|words| words[AT].set(value));
    }
}
