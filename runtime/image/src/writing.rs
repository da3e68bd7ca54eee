//! Writing to the parts of a module that the loader has made read-only.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use crate::{DT_VERSYM, FIRST_VERSION, HIDDEN, Image};

fn page_size() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// Runs `write` unless the pages cannot be made writable. `access` is what they have otherwise.
fn with_writable(pages: Range<usize>, access: c_int, write: impl FnOnce()) -> bool {
    // SAFETY: the pages are a loaded module's, and never lose an access that they had.
    let protect = |to| unsafe { libc::mprotect(pages.start as *mut c_void, pages.len(), to) == 0 };
    protect(access | libc::PROT_WRITE) && {
        write();
        protect(access)
    }
}

impl Image<'_> {
    /// Runs `write` with the words of its imports writable, and returns whether they could be made
    /// so. The loader protects most of them once it has filled them in.
    pub fn with_writable_words(&self, write: impl FnOnce()) -> bool {
        let page = page_size();
        match self.segments(libc::PT_GNU_RELRO).next() {
            Some((Range { start, end }, _)) => {
                with_writable(start / page * page..end / page * page, libc::PROT_READ, write)
            }
            None => {
                write();
                true
            }
        }
    }

    /// Hides from `dlsym` each function that it defines, unless `is_shown` accepts the name.
    ///
    /// A hidden function is marked as an old version is. The loader still binds to it every import
    /// that names no version.
    ///
    /// # Safety
    /// The module defines no versions of its own, and no other thread is changing these marks.
    pub unsafe fn show_only(&self, mut is_shown: impl FnMut(&CStr) -> bool) {
        let (Some(table), symbols) = (self.table(DT_VERSYM), self.hashed()) else { return };
        let Some((_, flags)) = self.segments(libc::PT_LOAD).find(|(it, _)| it.contains(&table))
        else {
            return;
        };
        let has = |flag, access| if flags & flag != 0 { access } else { 0 };
        let access =
            libc::PROT_READ | has(libc::PF_W, libc::PROT_WRITE) | has(libc::PF_X, libc::PROT_EXEC);
        let page = page_size();
        with_writable(table / page * page..table + 2 * symbols.end, access, || {
            for index in symbols.clone().filter(|&index| self.is_function(index)) {
                let is_shown = is_shown(self.string(self.symbol(index).st_name as usize));
                let mark = if is_shown { FIRST_VERSION - 1 } else { FIRST_VERSION | HIDDEN };
                // SAFETY: the table has an aligned entry for each symbol, and is writable now.
                unsafe { AtomicU16::from_ptr((table as *mut u16).add(index)) }.store(mark, Relaxed);
            }
        });
    }
}
