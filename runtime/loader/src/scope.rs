//! Where the loader looks for a module's functions.
//!
//! It searches the global scope, and then the library that was given to `dlopen` with all that it
//! needs, breadth first. With `RTLD_DEEPBIND` it searches those two the other way round.

use std::ffi::CStr;

use laggard_image::Image;

/// The module whose loading brought in this one. What is loaded together is listed together, and
/// all of that but the first is needed by something before it.
pub(crate) fn root_of(all: &[Image], index: usize) -> usize {
    let is_needed =
        |at: usize| all[..at].iter().any(|it| it.needed().any(|name| all[at].answers_to(name)));
    (0..=index).rfind(|&at| !is_needed(at)).unwrap_or(0)
}

/// The definition in the global scope. As after the loader's own binding, that stays loaded.
pub(crate) fn global(all: &[Image], name: &CStr, version: Option<&CStr>) -> Option<usize> {
    let confirmed = |asked: Option<&CStr>| {
        let address = ask_loader(name, asked)?;
        let holder = all.iter().find(|image| image.contains(address))?;
        // A program that is not position-independent answers for each function whose address it takes.
        let behind = || all.iter().find_map(|image| image.find(name, version));
        holder.find(name, version).or_else(|| holder.is_executable().then(behind)?)
    };
    // Another tool's wrapper has no version, and serves for any.
    confirmed(None).or_else(|| confirmed(Some(version?)))
}

fn ask_loader(name: &CStr, version: Option<&CStr>) -> Option<usize> {
    // SAFETY: the strings are terminated, and the executable's handle is always valid. `dlerror` only
    // clears the failure, which is not the program's.
    unsafe {
        let within = |scope| match version {
            Some(version) => libc::dlvsym(scope, name.as_ptr(), version.as_ptr()),
            None => libc::dlsym(scope, name.as_ptr()),
        };
        let found = within(libc::dlopen(std::ptr::null(), libc::RTLD_LAZY));
        if found.is_null() {
            while !libc::dlerror().is_null() {}
            return None;
        }
        // Only this form keeps the definition's module loaded.
        within(libc::RTLD_DEFAULT);
        Some(found as usize)
    }
}
