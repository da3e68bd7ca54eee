//! What a descriptor or a relative path names. Call these [`Undisturbed`](laggard_probe::Undisturbed).
//!
//! Buffers are on the heap: the caller may be a signal handler on a small stack.

use std::ffi::c_int;

const LONGEST: usize = libc::PATH_MAX as usize;

/// The kernel's own files are no I/O, and allocators read them while they start.
const VIRTUAL: [&[u8]; 3] = [b"/proc/", b"/sys/", b"/memfd:"];
/// The segments through which MPIs pass messages. UCX fills its own with `write`.
const SEGMENTS: [&[u8]; 4] = [b"ucx_shm_posix_", b"vader_segment.", b"mpich_s", b"psm2_shm."];

pub(crate) fn is_file(path: &[u8]) -> bool {
    let is_among = |path: &[u8], starts: &[&[u8]]| starts.iter().any(|it| path.starts_with(it));
    path.starts_with(b"/")
        && !is_among(path, &VIRTUAL)
        && !path.strip_prefix(b"/dev/shm/").is_some_and(|name| is_among(name, &SEGMENTS))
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
