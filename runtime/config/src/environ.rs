//! Handing variables to the application's children.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicPtr, Ordering};

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// Sets variables by installing a changed copy of the environment, and freeing nothing.
///
/// `setenv` may free the array under another thread's `getenv`. Shells also replace it with one of
/// their own, which must not run before their `main`.
pub fn set(variables: &[(&str, &OsStr)]) {
    replace(&variables.iter().map(|(name, _)| *name).collect::<Vec<_>>(), variables);
}

/// Unsets variables, in the same way.
pub fn remove(names: &[&str]) {
    replace(names, &[]);
}

/// `variables` are the first of `names`, with their new values.
fn replace(names: &[&str], variables: &[(&str, &OsStr)]) {
    // SAFETY: `environ` is an aligned pointer that lives for ever.
    let current = unsafe { AtomicPtr::from_ptr(&raw mut environ) };
    let prefixes: Vec<String> = names.iter().map(|name| format!("{name}=")).collect();
    let mut entries = Vec::new();
    let mut at = current.load(Ordering::Acquire);
    // SAFETY: it is null, or a null-terminated array of C strings.
    unsafe {
        while !at.is_null() && !at.read().is_null() {
            let entry = CStr::from_ptr(at.read()).to_bytes();
            if !prefixes.iter().any(|prefix| entry.starts_with(prefix.as_bytes())) {
                entries.push(at.read());
            }
            at = at.add(1);
        }
    }
    for (prefix, (_, value)) in prefixes.iter().zip(variables) {
        entries.extend(
            CString::new([prefix.as_bytes(), value.as_bytes()].concat()).map(CString::into_raw),
        );
    }
    entries.push(std::ptr::null_mut());
    let entries = entries.leak().as_mut_ptr();
    // A later copy replaces this one, which LeakSanitizer would then report, and fail the program.
    static COPIES: AtomicPtr<[*mut c_void; 2]> = AtomicPtr::new(std::ptr::null_mut());
    let link = Box::leak(Box::new([entries.cast(), std::ptr::null_mut()]));
    link[1] = COPIES.swap(link, Ordering::Relaxed).cast();
    std::hint::black_box(&COPIES);
    current.store(entries, Ordering::Release);
}
