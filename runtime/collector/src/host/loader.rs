//! Asking the loader.

use std::ffi::{CStr, CString, c_void};

/// A global symbol's address, if anything defines it.
pub fn symbol(name: &CStr) -> Option<*const c_void> {
    // SAFETY: the name is terminated. `dlerror` only clears the failure, which is not the program's;
    // its second call frees the message.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        while !libc::dlerror().is_null() {}
        (!found.is_null()).then_some(found.cast_const())
    }
}

/// Lets modules that are loaded from now on see `liblaggard.so`, also if it was loaded as a plugin.
/// A module that holds the archive is the program's, and is left as it is.
pub fn make_global() {
    let path = laggard_probe::code_range(make_global as *const () as u64).map(|(path, _)| path);
    let path = path.filter(|path| path.ends_with("/liblaggard.so"));
    let Some(path) = path.and_then(|path| CString::new(path).ok()) else { return };
    // SAFETY: the path is terminated, and `RTLD_NOLOAD` loads nothing.
    unsafe {
        libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL);
        libc::dlerror();
    }
}
