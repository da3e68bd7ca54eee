//! The kernel's coarse clock, for the price of a load.
//!
//! Linux keeps `CLOCK_MONOTONIC_COARSE` in a page that every process can read, and advances it at
//! each tick: every 1 to 10 ms. Where in the page differs between versions, so it is found by its
//! value. Asking the vDSO for it would cost more than a poll may.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Undisturbed;

const PAGE_WORDS: usize = 4096 / 8;

/// The clock's seconds and nanoseconds, if they can be found. In a time namespace they cannot.
#[inline]
pub(crate) fn words() -> Option<&'static [AtomicU64; 2]> {
    static WORDS: OnceLock<Option<&'static [AtomicU64; 2]>> = OnceLock::new();
    WORDS.get().copied().unwrap_or_else(|| {
        let _undisturbed = Undisturbed::default();
        *WORDS.get_or_init(find)
    })
}

#[cold]
fn find() -> Option<&'static [AtomicU64; 2]> {
    // SAFETY: no preconditions. Valgrind hides the vDSO, and objects to reads of its data.
    let has_vdso = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } != 0;
    if !has_vdso || !cfg!(target_arch = "x86_64") {
        return None;
    }
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.ends_with(" [vvar]") && line.contains(" r--p "))?;
    let start = usize::from_str_radix(line.split('-').next()?, 16).ok()?;
    // SAFETY: on x86-64 the first page of that mapping can always be read, and is never unmapped.
    let page = unsafe { std::slice::from_raw_parts(start as *const AtomicU64, PAGE_WORDS) };
    // A tick may come in between.
    (0..3).find_map(|_| {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is valid for writing.
        let is_read = unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut now) } == 0;
        let mut pairs = page.windows(2).filter_map(<[AtomicU64]>::first_chunk::<2>);
        let now = [now.tv_sec as u64, now.tv_nsec as u64];
        pairs.find(|pair| is_read && pair.each_ref().map(|word| word.load(Relaxed)) == now)
    })
}
