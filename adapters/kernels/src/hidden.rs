//! Finds the definitions that ours hide.
//!
//! The names that Kokkos and RAJA look up are not Laggard's alone. While it is preloaded, another
//! library's calls to its own function of such a name come here, and must be passed on.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The file of the module that holds an address.
pub(crate) fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: `info` is plain data, valid for writing. The name is copied at once.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
        is_found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// The next global definition of a name.
pub(crate) fn next(name: &CStr) -> Option<*const c_void> {
    let _errno = laggard_probe::KeepErrno::default();
    // SAFETY: the name is terminated. A failure must not be left for the program's next `dlerror`.
    unsafe {
        let found = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        if found.is_null() {
            libc::dlerror();
        }
        (!found.is_null()).then_some(found.cast_const())
    }
}
