//! Finds the definitions that ours hide.

use std::ffi::{CStr, CString, c_int, c_void};
use std::io::Write;
use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::entries::{Entry, Way};

/// The module that holds an address: where it starts, and its file.
pub fn module_of(address: usize) -> Option<(usize, &'static CStr)> {
    // SAFETY: `info` is plain data, valid for writing. The name lives as long as the module, and
    // callers use it at once.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found =
            libc::dladdr(address as *const c_void, &mut info) != 0 && !info.dli_fname.is_null();
        is_found.then(|| (info.dli_fbase as usize, CStr::from_ptr(info.dli_fname)))
    }
}

pub fn is_ours(address: usize) -> bool {
    let start = |address| module_of(address).map(|(start, _)| start);
    start(address) == start(is_ours as *const () as usize)
}

fn symbol(scope: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: `scope` is a handle or one of the two pseudo-handles. A failure must not be left for
    // the program's next `dlerror`.
    unsafe {
        let address = libc::dlsym(scope, name.as_ptr()) as usize;
        if address == 0 {
            libc::dlerror();
        }
        (address != 0).then_some(address)
    }
}

/// What the program itself gets for a name, which for a variable may be its own copy.
pub fn global(name: &CStr) -> Option<usize> {
    symbol(libc::RTLD_DEFAULT, name)
}

/// A definition in a loaded module or in what it depends on. The module is kept loaded.
pub fn within(file: &CStr, name: &CStr) -> Option<usize> {
    // SAFETY: `RTLD_NOLOAD` loads and runs nothing, and the handle is closed at most once.
    unsafe {
        let handle = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() {
            libc::dlerror();
            return None;
        }
        let found = symbol(handle, name).filter(|&address| !is_ours(address));
        if found.is_none() {
            libc::dlclose(handle);
        }
        found
    }
}

/// Calls `visit` for each loaded module, with the loader's lock held.
pub fn each_module(mut visit: impl FnMut(&libc::dl_phdr_info)) {
    unsafe extern "C" fn callback(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and `visit` is the closure below.
        unsafe { (*visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info)>())(&*info) };
        0
    }
    let mut visit: &mut dyn FnMut(&libc::dl_phdr_info) = &mut visit;
    // SAFETY: the callback has the required signature, and `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut visit).cast()) };
}

/// The next definition of a name. Python loads MPI with `RTLD_LOCAL`, so that only the caller's own
/// dependencies, or some other module's, may have it.
pub fn next(name: &CStr, caller: u64) -> Option<usize> {
    let near_caller = || within(module_of(caller as usize)?.1, name);
    let anywhere = || {
        let mut files: Vec<CString> = Vec::new();
        each_module(|info| {
            if !info.dlpi_name.is_null() {
                // SAFETY: the loader's names are terminated strings.
                files.push(unsafe { CStr::from_ptr(info.dlpi_name) }.into());
            }
        });
        files.iter().filter(|file| !file.is_empty()).find_map(|file| within(file, name))
    };
    symbol(libc::RTLD_NEXT, name).or_else(near_caller).or_else(anywhere)
}

/// Where there is no definition, the program ends as the loader would have ended it.
#[cold]
pub fn resolve(entry: &Entry, caller: u64) -> usize {
    let Some(next) = next(entry.symbol, caller) else {
        let _ = writeln!(
            std::io::stderr(),
            "symbol lookup error: undefined symbol: {}",
            entry.symbol.to_string_lossy()
        );
        // SAFETY: no preconditions.
        unsafe { libc::_exit(127) }
    };
    if let Way::Profiling(_) = entry.way {
        entry
            .is_behind
            .store(global(&entry.symbol[1..]).is_some_and(|first| !is_ours(first)), Relaxed);
    }
    entry.next.store(next, Release);
    next
}
