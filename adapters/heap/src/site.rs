//! Looks past C++'s `operator new`, which would otherwise be the site of every block.
//!
//! The stack is unwound only there: the unwinder itself calls `malloc` with its lock held.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The plain and the aligned form. Those for arrays jump to them.
const NAMES: [&CStr; 2] = [c"_Znwm", c"_ZnwmSt11align_val_t"];
/// Each one's first address and size.
static OPERATORS: [[AtomicUsize; 2]; 2] = [const { [const { AtomicUsize::new(0) }; 2] }; 2];
const RTLD_DL_SYMENT: c_int = 1;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, &mut Search) -> c_int,
        search: &mut Search,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

#[repr(C)]
struct Search {
    site: usize,
    is_next: bool,
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    crate::next::find_all();
    for (name, [start, size]) in NAMES.iter().zip(&OPERATORS) {
        // SAFETY: the name is terminated, the results are valid for writing, and the loader's
        // symbol is read only if it gave one. `dlerror` clears a failure that is not the program's.
        unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
            let (mut info, mut symbol) = (std::mem::zeroed(), std::ptr::null_mut());
            if address.is_null() {
                libc::dlerror();
            } else if libc::dladdr1(address, &mut info, &mut symbol, RTLD_DL_SYMENT) != 0
                && let Some(symbol) = symbol.cast::<libc::Elf64_Sym>().as_ref()
            {
                start.store(address as usize, Relaxed);
                size.store(symbol.st_size as usize, Relaxed);
            }
        }
    }
}

/// `caller` or, if that is in `operator new`, the return address of the call to that.
pub fn behind_new(caller: usize) -> usize {
    extern "C" fn visit(frame: *mut c_void, search: &mut Search) -> c_int {
        const STOP: c_int = 4;
        // SAFETY: the unwinder passes a valid frame.
        let ip = unsafe { _Unwind_GetIP(frame) };
        if search.is_next {
            search.site = ip;
            return STOP;
        }
        search.is_next = ip == search.site;
        0
    }
    let mut search = Search { site: caller, is_next: false };
    if OPERATORS
        .iter()
        .any(|[start, size]| caller.wrapping_sub(start.load(Relaxed)) < size.load(Relaxed))
    {
        // SAFETY: `visit` has the signature that the unwinder expects, and `search` outlives the call.
        unsafe { _Unwind_Backtrace(visit, &mut search) };
    }
    search.site
}
