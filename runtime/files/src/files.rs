//! The files that the process has used, each once and for good. Finding one takes no lock.

use std::hash::BuildHasher;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU16, AtomicU32, AtomicUsize};

use laggard_probe::{Lock, Locked, name_for_file, registry};
use laggard_record::Interface;
use rustc_hash::FxBuildHasher;

use crate::{Totals, life};

const MAX_FILES: usize = 16_384;
/// A walk through a large tree must leave room for the files that are then opened.
const MAX_UNOPENED: usize = MAX_FILES / 4;
/// Files share the limits on names and contexts with regions, which matter more.
const MAX_NAMED: u32 = 1024;
/// A file gets a name in the stream once it has taken this many ticks, about 0.1 ms; or, when half
/// of the names are gone, a hundred times that.
const WORTH_A_NAME: u64 = 1 << 18;

/// The first files stand for many.
const COMMON: [&str; 2] = ["<other files>", "<missing files>"];
pub(crate) const OTHERS: u16 = 0;
pub(crate) const MISSING: u16 = 1;

/// A file, by its path.
pub struct File {
    /// Its place among [`all`].
    pub number: u16,
    /// The path, with any bytes that are not UTF-8 escaped.
    pub path: &'static str,
    /// By [`Interface`].
    pub totals: [Totals; Interface::ALL.len()],
    /// Those that the program last gave MPI-IO.
    pub hints: Lock<Option<String>>,
    /// What was done to make it faster.
    pub tuning: crate::Tuning,
    name: AtomicU32,
    /// The path as it is.
    bytes: &'static [u8],
    /// Whether the kernel has given this path for a descriptor, so that there was no link in it.
    is_real: AtomicBool,
    /// Its `S_IFMT` bits, 0 before they are asked for, or [`UNTOLD`].
    kind: AtomicU32,
}

const UNTOLD: u32 = u32::MAX;

static FILES: [AtomicPtr<File>; MAX_FILES] = [const { AtomicPtr::new(null_mut()) }; MAX_FILES];
/// A hash table of paths, which is at most half full. A slot has a file's number plus 1, or 0.
static INDEX: [AtomicU16; 2 * MAX_FILES] = [const { AtomicU16::new(0) }; 2 * MAX_FILES];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static ADDING: Lock<()> = Lock::new(());
static NAMED: AtomicU32 = AtomicU32::new(0);
static HAS_WARNED: AtomicBool = AtomicBool::new(false);

pub(crate) fn start() {
    COMMON.iter().for_each(|path| _ = add(path.as_bytes()));
}

/// Keeps the files, and forgets what was done to them.
pub(crate) fn reset() {
    HAS_WARNED.store(false, Relaxed);
    all().flat_map(|file| &file.totals).for_each(Totals::reset);
}

/// Holds the table still, as across a `fork`.
pub fn hold() -> Locked<'static, ()> {
    ADDING.lock()
}

/// The file, or else the slot that is free for it.
#[inline(always)]
fn search(path: &[u8]) -> Result<&'static File, &'static AtomicU16> {
    let mut at = FxBuildHasher.hash_one(path) as usize;
    loop {
        let slot = &INDEX[at % INDEX.len()];
        let file = slot.load(Acquire).checked_sub(1).and_then(get).ok_or(slot)?;
        if file.bytes == path {
            return Ok(file);
        }
        at = at.wrapping_add(1);
    }
}

/// The number of a path that has been seen.
#[inline(always)]
pub(crate) fn known(path: &[u8]) -> Option<u16> {
    search(path).ok().map(|file| file.number)
}

/// The same, if it has been [`real`].
#[inline(always)]
pub(crate) fn known_as_real(path: &[u8]) -> Option<u16> {
    search(path).ok().filter(|file| file.is_real.load(Relaxed)).map(|file| file.number)
}

/// The number of an open file, by the path that the kernel gives for it.
pub(crate) fn real(path: &[u8]) -> u16 {
    let number = number(path, true);
    get(number).filter(|_| number != OTHERS).inspect(|file| file.is_real.store(true, Relaxed));
    number
}

pub(crate) fn number(path: &[u8], is_opened: bool) -> u16 {
    if let Some(number) = known(path) {
        return number;
    }
    if COUNT.load(Relaxed) < if is_opened { MAX_FILES } else { MAX_UNOPENED } {
        // A child that ran no fork handler may find the lock held for ever.
        return life::is_owner().then(|| add(path)).flatten().unwrap_or(OTHERS);
    }
    if is_opened && !HAS_WARNED.swap(true, Relaxed) {
        registry::warn("files", || {
            format!(
                "a process used more than {MAX_FILES} files; the rest are summed as \"<other files>\""
            )
        });
    }
    OTHERS
}

#[cold]
fn add(path: &[u8]) -> Option<u16> {
    let _adding = hold();
    let slot = match search(path) {
        Ok(file) => return Some(file.number),
        Err(slot) => slot,
    };
    let count = COUNT.load(Relaxed);
    let place = FILES.get(count)?;
    let text = &*laggard_probe::as_text(path).leak();
    let bytes = if text.as_bytes() == path { text.as_bytes() } else { path.to_vec().leak() };
    let (number, (totals, hints, tuning, name, is_real, kind)) = (count as u16, Default::default());
    let file = File { number, path: text, totals, hints, tuning, name, bytes, is_real, kind };
    place.store(Box::into_raw(Box::new(file)), Release);
    slot.store(number + 1, Release);
    COUNT.store(count + 1, Relaxed);
    Some(number)
}

#[inline(always)]
pub(crate) fn get(number: u16) -> Option<&'static File> {
    // SAFETY: the pointer is null or from `add`, which never frees it.
    unsafe { FILES.get(usize::from(number))?.load(Acquire).as_ref() }
}

/// Every file so far.
pub fn all() -> impl Iterator<Item = &'static File> {
    (0..MAX_FILES as u16).map_while(get)
}

impl File {
    /// Whether it is a named pipe, if [that has been asked](Self::learn_kind).
    pub fn is_pipe(&self) -> Option<bool> {
        Some(self.kind.load(Relaxed))
            .filter(|it| ![0, UNTOLD].contains(it))
            .map(|it| it == libc::S_IFIFO)
    }

    /// Asks once. A file system's server need not be troubled for that.
    #[cold]
    pub(crate) fn learn_kind(&self) {
        if self.kind.load(Relaxed) != 0 || !self.bytes.starts_with(b"/") {
            return;
        }
        let _errno = laggard_probe::KeepErrno::default();
        let kind = crate::paths::with_room(|room| {
            *room.get_mut(self.bytes.len())? = 0;
            room[..self.bytes.len()].copy_from_slice(self.bytes);
            let (flags, mask) = (libc::AT_STATX_DONT_SYNC, libc::STATX_TYPE);
            // SAFETY: the path is terminated, and `status` is plain numbers with room for the answer.
            unsafe {
                let mut status: libc::statx = std::mem::zeroed();
                let path = room.as_ptr();
                (libc::syscall(libc::SYS_statx, libc::AT_FDCWD, path, flags, mask, &raw mut status)
                    == 0)
                    .then_some(u32::from(status.stx_mode) & libc::S_IFMT)
            }
        });
        self.kind.store(kind.unwrap_or(UNTOLD), Relaxed);
    }

    /// What stands for it and an interface in tables.
    #[inline(always)]
    pub fn id(&self, interface: Interface) -> u32 {
        u32::from(self.number) << 2 | interface as u32
    }

    /// Its name in the stream, or 0.
    #[inline(always)]
    pub(crate) fn name(&self, totals: &Totals) -> u32 {
        let (name, named) = (self.name.load(Relaxed), NAMED.load(Relaxed));
        let least = if named < MAX_NAMED / 2 { WORTH_A_NAME } else { 100 * WORTH_A_NAME };
        match name == 0 && named < MAX_NAMED && totals.time() >= least {
            true => self.give_name(),
            false => name,
        }
    }

    #[cold]
    fn give_name(&self) -> u32 {
        NAMED.fetch_add(1, Relaxed);
        self.name.store(name_for_file(self.path), Relaxed);
        self.name.load(Relaxed)
    }
}
