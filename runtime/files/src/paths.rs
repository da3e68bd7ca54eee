//! What a descriptor or a relative path names. Call these [`Undisturbed`](laggard_probe::Undisturbed).
//!
//! Buffers are on the heap: the caller may be a signal handler on a small stack.

use std::ffi::c_int;

const LONGEST: usize = libc::PATH_MAX as usize;

/// The kernel's own files are no I/O, and allocators read them while they start.
const VIRTUAL: [&[u8]; 3] = [b"/proc/", b"/sys/", b"/memfd:"];

pub(crate) fn is_file(path: &[u8]) -> bool {
    path.starts_with(b"/") && !VIRTUAL.iter().any(|start| path.starts_with(start))
}

/// The path with links followed, or the kernel's word for a socket or a pipe.
pub(crate) fn of_descriptor(descriptor: c_int) -> Option<Vec<u8>> {
    let link = format!("/proc/thread-self/fd/{descriptor}\0");
    let mut path = Vec::<u8>::with_capacity(LONGEST);
    // SAFETY: the link's name is terminated, and the kernel fills as many bytes as it says.
    unsafe {
        let len = libc::readlink(link.as_ptr().cast(), path.as_mut_ptr().cast(), LONGEST);
        path.set_len(len.try_into().ok()?);
    }
    path.truncate(path.strip_suffix(b" (deleted)").unwrap_or(&path).len());
    Some(path)
}

fn working_directory() -> Option<Vec<u8>> {
    let mut path = Vec::<u8>::with_capacity(LONGEST);
    // SAFETY: the kernel fills as many bytes as it says, of which the last is a terminator.
    unsafe {
        let len = libc::syscall(libc::SYS_getcwd, path.as_mut_ptr(), LONGEST);
        path.set_len(usize::try_from(len).ok()?.checked_sub(1)?);
    }
    Some(path)
}

/// `path` as the `at` functions take it. Links are not followed, which would be I/O of our own.
pub(crate) fn absolute(directory: c_int, path: &[u8]) -> Option<Vec<u8>> {
    let mut whole = match directory {
        _ if path.starts_with(b"/") => Vec::new(),
        libc::AT_FDCWD => working_directory()?,
        _ => of_descriptor(directory)?,
    };
    for part in path.split(|&byte| byte == b'/').filter(|part| !matches!(*part, b"" | b".")) {
        whole.extend((!whole.ends_with(b"/")).then_some(b'/'));
        whole.extend(part);
    }
    whole.extend(whole.is_empty().then_some(b'/'));
    Some(whole)
}
