//! The files that the process has used, each once and for good.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use laggard_probe::{Lock, Locked, name_for_file, registry};
use laggard_record::Interface;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Totals;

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
    name: AtomicU32,
}

/// Each path's number.
pub type Numbers = FxHashMap<&'static str, u16>;

static FILES: [AtomicPtr<File>; MAX_FILES] = [const { AtomicPtr::new(null_mut()) }; MAX_FILES];
static NUMBERS: Lock<Numbers> = Lock::new(FxHashMap::with_hasher(FxBuildHasher));
static NAMED: AtomicU32 = AtomicU32::new(0);

pub(crate) fn start() {
    COMMON.iter().for_each(|path| _ = number(path.as_bytes(), true));
}

/// Holds the table still, as across a `fork`.
pub fn hold() -> Locked<'static, Numbers> {
    NUMBERS.lock()
}

pub(crate) fn number(path: &[u8], is_opened: bool) -> u16 {
    let mut numbers = NUMBERS.lock();
    let path = laggard_probe::as_text(path);
    if let Some(&known) = numbers.get(path.as_str()) {
        return known;
    }
    if numbers.len() >= if is_opened { MAX_FILES } else { MAX_UNOPENED } {
        drop(numbers);
        if is_opened {
            registry::warn("files", || {
                format!(
                    "a process used more than {MAX_FILES} files; the rest are summed as \"<other files>\""
                )
            });
        }
        return OTHERS;
    }
    let (number, path) = (numbers.len() as u16, &*path.leak());
    let (totals, hints, name) = Default::default();
    let file = Box::new(File { number, path, totals, hints, name });
    FILES[usize::from(number)].store(Box::into_raw(file), Release);
    numbers.insert(path, number);
    number
}

#[inline(always)]
pub(crate) fn get(number: u16) -> Option<&'static File> {
    // SAFETY: the pointer is null or from `number`, which never frees it.
    unsafe { FILES.get(usize::from(number))?.load(Acquire).as_ref() }
}

/// Every file so far.
pub fn all() -> impl Iterator<Item = &'static File> {
    (0..MAX_FILES as u16).map_while(get)
}

impl File {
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

    pub(crate) fn reset(&self) {
        self.totals.iter().for_each(Totals::reset);
    }
}
