//! What MPI-IO calls do to their files, when I/O is recorded.
//!
//! An offset counts the bytes of the view from its displacement, so it is the file's own unless the
//! view has holes. MPI is not asked for it: some versions divide by zero on an empty view.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use laggard_record::{IoAction, IoCall};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::abi::{Handle, Mpi};
use crate::arguments::Arguments;
use crate::entries::Known;
use crate::probe;
use crate::roles::Role;

/// In Open MPI and MPICH. Those with the standard ABI disagree on it, so there a seek's position is unknown.
const SEEK_SET: i32 = 600;

struct Open {
    path: CString,
    file: u16,
    hints: Vec<(String, String)>,
    displacement: Option<u64>,
    /// The bytes of an elementary type.
    unit: Option<u64>,
    /// The individual pointer, in bytes of the view.
    position: Option<u64>,
    /// The file has been seen to be this long.
    length: u64,
}

static OPEN: Mutex<FxHashMap<Handle, Open>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// An MPI-IO call in progress.
pub struct Access {
    call: IoCall,
    handle: Option<Handle>,
}

impl Access {
    /// `None` for any other call, and where I/O is not recorded.
    #[inline(always)]
    pub fn begin<K: Known>(arguments: &mut Arguments<K>) -> Option<Self> {
        if !(arguments.has(b'h') || arguments.has(b'H') || arguments.has(b'Y')) {
            return None;
        }
        let (call, handle) = (probe::begin_io(), arguments.file().or(arguments.file_at(b'Y')));
        arguments.keep_statuses(call.is_recorded().into());
        call.is_recorded().then_some(Self { call, handle })
    }

    /// Whether it reads or writes with no other rank, and so is part of this rank's computation.
    pub fn is_independent<K: Known>(arguments: &Arguments<K>) -> bool {
        arguments.function().role == Role::Timed && arguments.has(b'n')
    }

    /// Call it once MPI has returned success.
    pub fn end<K: Known>(self, mpi: &Mpi, arguments: &Arguments<K>) -> Option<()> {
        let Self { mut call, handle } = self;
        let handle = handle.or_else(|| arguments.file_at(b'H'))?;
        let hints = arguments.handle(b'I').map(|info| mpi.hints(info)).unwrap_or_default();
        let mut all = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(name) = arguments.text(b'F') {
            let position =
                Some(0).filter(|_| arguments.int(b'M').unwrap_or(0) & mpi.abi.mode_append == 0);
            let (path, displacement, unit) = (resolve(name)?, Some(0), Some(1));
            let file = probe::mpi_file(&path, None);
            let (hints, length) = (vec![], 0);
            all.insert(handle, Open { path, file, hints, displacement, unit, position, length });
        }
        let open = all.get_mut(&handle)?;
        open.add_hints(hints);
        let name = arguments.function().name;
        let (mut offset, mut bytes) = (None, 0);
        call.file = open.file;
        call.action = match name.strip_prefix("MPI_File_")? {
            "open" => IoAction::Open,
            "close" => all.remove(&handle).map(|_| IoAction::Close)?,
            "sync" => IoAction::Sync,
            "set_view" => {
                open.displacement = arguments.offset();
                (open.unit, open.position) = (mpi.bytes(1, arguments.handle(b'd')?), Some(0));
                IoAction::Other
            }
            "seek" => {
                let to = arguments.offset().filter(|_| arguments.int(b'M') == Some(SEEK_SET));
                open.position = to.and_then(|to| to.checked_mul(open.unit?));
                bytes = open.in_file(open.position)?;
                IoAction::Seek
            }
            _ if arguments.has(b'n') => {
                bytes = mpi.bytes(arguments.count()?, arguments.handle(b'd')?)?;
                let in_view = match arguments.offset() {
                    Some(at) => open.unit.and_then(|unit| at.checked_mul(unit)),
                    None if name.contains("_shared") || name.contains("_ordered") => None,
                    None => open.position.inspect(|at| open.position = at.checked_add(bytes)),
                };
                offset = open.in_file(in_view);
                call.is_collective = arguments.function().role != Role::Timed;
                if name.contains("read") {
                    let moved = arguments.status(0).and_then(|it| mpi.bytes_moved(it.address));
                    bytes = bytes.min(moved.unwrap_or(bytes));
                    // There is no status yet, or it is a collective's, which may repeat the request.
                    if moved.is_none() || call.is_collective {
                        bytes = offset.map_or(bytes, |offset| open.readable(offset, bytes));
                    }
                    IoAction::Read
                } else {
                    IoAction::Write
                }
            }
            "set_size" => {
                open.length = 0;
                IoAction::Other
            }
            _ => IoAction::Other,
        };
        drop(all);
        probe::end_io(call, offset, bytes);
        Some(())
    }
}

impl Open {
    fn in_file(&self, in_view: Option<u64>) -> Option<u64> {
        self.displacement?.checked_add(in_view?)
    }

    /// How many of these bytes lie before the end of the file. The system is asked only when a
    /// read goes further than the file is known to.
    fn readable(&mut self, offset: u64, bytes: u64) -> u64 {
        if offset.saturating_add(bytes) > self.length {
            self.length = length_of(&self.path).unwrap_or(u64::MAX);
        }
        bytes.min(self.length.saturating_sub(offset))
    }

    fn add_hints(&mut self, more: Vec<(String, String)>) {
        if more.is_empty() {
            return;
        }
        self.hints.retain(|(key, _)| more.iter().all(|(other, _)| other != key));
        self.hints.extend(more);
        self.hints.sort();
        let lines: Vec<String> =
            self.hints.iter().map(|(key, value)| format!("{key}={value}")).collect();
        probe::mpi_file(&self.path, CString::new(lines.join("\n")).ok().as_deref());
    }
}

/// `None` unless it is a regular file.
fn length_of(path: &CStr) -> Option<u64> {
    // SAFETY: the path is terminated, and the status is plain data, valid for writing. The call is
    // raw, so that it is not counted as the program's.
    let (result, status) = unsafe {
        let (errno, mut status) = (*libc::__errno_location(), std::mem::zeroed::<libc::stat>());
        let result =
            libc::syscall(libc::SYS_newfstatat, libc::AT_FDCWD, path.as_ptr(), &raw mut status, 0);
        *libc::__errno_location() = errno;
        (result, status)
    };
    (result == 0 && status.st_mode & libc::S_IFMT == libc::S_IFREG).then_some(status.st_size as u64)
}

/// The path by which the POSIX calls know the file. A name may begin with its file system, as `ufs:`.
pub fn resolve(name: &[u8]) -> Option<CString> {
    let bare = name.iter().position(|&byte| byte == b':').map(|colon| &name[colon + 1..]);
    let real = |name: &[u8]| Path::new(OsStr::from_bytes(name)).canonicalize().ok();
    let path = real(name).or_else(|| real(bare?));
    let path = path.or_else(|| std::path::absolute(OsStr::from_bytes(name)).ok())?;
    CString::new(path.into_os_string().into_vec()).ok()
}
