//! What a descriptor or a relative path names. Each function keeps `errno`.

use std::ffi::c_int;
use std::io::Write;

use laggard_probe::{KeepErrno, Undisturbed, contain};

/// The caller may be a signal handler on a small stack.
const ON_STACK: usize = 384;
/// A directory, and a path within it.
const LONGEST: usize = 2 * libc::PATH_MAX as usize;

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

/// Gives `work` room for a path. If it fails, it is tried again with room for the longest.
#[inline(always)]
pub(crate) fn with_room<T>(work: impl Fn(&mut [u8]) -> Option<T>) -> Option<T> {
    let on_heap = || {
        let _undisturbed = Undisturbed::default();
        work(&mut vec![0; LONGEST])
    };
    contain(|| work(&mut [0; ON_STACK]).or_else(on_heap))?
}

/// The path with links followed, or the kernel's word for a socket or a pipe.
pub(crate) fn of_descriptor(descriptor: c_int, room: &mut [u8]) -> Option<&[u8]> {
    let (_errno, mut link) = (KeepErrno::default(), [0u8; 40]);
    write!(&mut link[..], "/proc/thread-self/fd/{descriptor}").ok()?;
    // SAFETY: the link's name is terminated, and the kernel writes at most the length given.
    let len = unsafe { libc::readlink(link.as_ptr().cast(), room.as_mut_ptr().cast(), room.len()) };
    // One that fills the room may have been cut short.
    let path = &room[..usize::try_from(len).ok().filter(|len| *len < room.len())?];
    Some(path.strip_suffix(b" (deleted)").unwrap_or(path))
}

/// `path` as the `at` functions take it. Links are not followed, which would be I/O of our own.
pub(crate) fn absolute<'a>(directory: c_int, path: &[u8], room: &'a mut [u8]) -> Option<&'a [u8]> {
    let start = match directory {
        _ if path.starts_with(b"/") => b"",
        libc::AT_FDCWD => crate::directory::working(room)?,
        _ => of_descriptor(directory, room)?,
    };
    let mut len = start.strip_suffix(b"/").unwrap_or(start).len();
    let parts = path.split(|&byte| byte == b'/');
    let mut parts = parts.filter(|part| !matches!(*part, b"" | b".")).peekable();
    // The start has no links, so its parents are known.
    while parts.next_if(|part| *part == b"..").is_some() {
        len = room[..len].iter().rposition(|&byte| byte == b'/').unwrap_or(0);
    }
    for part in parts {
        room.get_mut(len + 1..len + 1 + part.len())?.copy_from_slice(part);
        room[len] = b'/';
        len += 1 + part.len();
    }
    Some(if len == 0 { b"/" } else { &room[..len] })
}
