//! Which CPU a thread is on.

/// What a record holds when the CPU is unknown, or too large for its 15 bits.
pub(crate) const NO_CPU: u32 = 0x7fff;

/// A record's CPU.
#[inline(always)]
pub(crate) fn known_cpu(cpu: u32) -> Option<u16> {
    (cpu != NO_CPU).then_some(cpu as u16)
}

/// The calling thread's CPU.
pub fn current_cpu() -> Option<u16> {
    Some(ask_libc()).filter(|&cpu| cpu < NO_CPU).map(|cpu| cpu as u16)
}

#[cold]
fn ask_libc() -> u32 {
    let _errno = crate::KeepErrno::default();
    // SAFETY: no preconditions. Failure gives -1, which is past every valid number.
    unsafe { libc::sched_getcpu() as u32 }
}

/// One thread's way of learning its CPU: a plain load where glibc has registered `rseq`.
pub(crate) struct CpuSource(*const u32);

impl CpuSource {
    pub fn for_this_thread(rseq_offset: Option<isize>) -> Self {
        /// Of `cpu_id` in the kernel's `struct rseq`.
        const CPU_ID_OFFSET: isize = 4;
        let field = rseq_offset.map(|offset| {
            laggard_arch::thread_pointer().wrapping_offset(offset + CPU_ID_OFFSET).cast::<u32>()
        });
        Self(field.unwrap_or(std::ptr::null()))
    }

    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.load().unwrap_or_else(|| ask_libc().min(NO_CPU))
    }

    /// `None` if it would take a call.
    #[inline(always)]
    pub fn load(&self) -> Option<u32> {
        // SAFETY: the field lives as long as the thread, which this type cannot leave. The kernel
        // writes it only while the thread is not running.
        (!self.0.is_null()).then(|| unsafe { self.0.read_volatile() }.min(NO_CPU))
    }
}

/// Where glibc 2.35 and later keep each thread's `rseq` area, from the thread pointer.
pub(crate) fn rseq_offset() -> Option<isize> {
    // SAFETY: the names are terminated, and glibc defines them as constants of these types.
    unsafe {
        let size = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_size".as_ptr()).cast::<u32>();
        let offset = libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_offset".as_ptr()).cast::<isize>();
        // A failed look-up must not surface in the application's next `dlerror`.
        libc::dlerror();
        (*size.as_ref()? > 0).then_some(*offset.as_ref()?)
    }
}
