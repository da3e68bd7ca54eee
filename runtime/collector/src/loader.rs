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

/// Lets modules that are loaded from now on see the one that holds `address`, also if that was loaded
/// as a plugin.
pub fn make_global(address: u64) {
    let path = laggard_probe::code_range(address).and_then(|(path, _)| CString::new(path).ok());
    let Some(path) = path.filter(|path| !path.is_empty()) else { return };
    // SAFETY: the path is terminated, and `RTLD_NOLOAD` loads nothing.
    unsafe {
        libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL);
        libc::dlerror();
    }
}
