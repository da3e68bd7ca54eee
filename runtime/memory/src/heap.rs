//! The collector's end of `liblaggard_heap`'s queue, if that library is loaded.

use std::ffi::CStr;

use laggard_locality::{Block, Change, Locality, ObjectKind};
use laggard_probe::monotonic_ns;

use crate::code::Modules;

/// A time, an address, a size and a return address. The size is 0 for a free.
type Event = [u64; 4];

/// The queue's length, so that a busy allocator cannot keep a pass from ending.
const MAX_EVENTS: usize = 8192;

pub(crate) struct Heap {
    /// Takes the oldest event.
    next: extern "C" fn(&mut Event) -> bool,
    /// When an event was first dropped since the last call, or 0.
    lost: extern "C" fn() -> u64,
    /// The beginning of the block in a place of the table of those alive, with time 0 for none.
    alive: extern "C" fn(usize, &mut Event) -> bool,
}

/// # Safety
/// `T` is the type of the function with that name.
unsafe fn function<T>(name: &CStr) -> Option<T> {
    // SAFETY: the name is terminated, and the rest is the caller's promise.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        // The second call frees a failure's message, which LeakSanitizer would report.
        while !libc::dlerror().is_null() {}
        (!found.is_null()).then(|| std::mem::transmute_copy(&found))
    }
}

impl Heap {
    pub fn find() -> Option<Self> {
        // SAFETY: only `liblaggard_heap` defines them, with these types. That library is
        // preloaded, and so never unloaded.
        unsafe {
            Some(Self {
                next: function(c"laggard_heap_next_v2")?,
                lost: function(c"laggard_heap_lost_v2")?,
                alive: function(c"laggard_heap_alive_v2")?,
            })
        }
    }

    pub fn drain(&self, modules: &mut Modules, locality: &mut Locality) {
        // Asked first, so that all that was queued before the loss is taken in this pass.
        let (lost_ns, mut event) = ((self.lost)(), [0; 4]);
        for _ in 0..MAX_EVENTS {
            if !(self.next)(&mut event) {
                break;
            }
            announce(event, modules, locality);
        }
        if lost_ns != 0 {
            self.catch_up(lost_ns, modules, locality);
        }
    }

    /// Any block that is not alive now may have ended as early as `lost_ns`, and any that is may
    /// have begun unseen.
    fn catch_up(&self, lost_ns: u64, modules: &mut Modules, locality: &mut Locality) {
        let (now_ns, mut event, mut blocks) = (monotonic_ns(), [0; 4], Vec::new());
        let mut place = 0;
        while (self.alive)(place, &mut event) {
            blocks.extend((event[0] != 0).then_some(event));
            place += 1;
        }
        blocks.sort_unstable_by_key(|&[_, start, ..]| start);
        for time_ns in [lost_ns, now_ns] {
            let older = blocks.iter().filter(|[since_ns, ..]| *since_ns <= time_ns);
            let starts = older.map(|&[_, start, ..]| start).collect();
            locality.change(time_ns, ObjectKind::Heap, Change::Keep(starts));
        }
        for block in blocks.into_iter().filter(|[since_ns, ..]| *since_ns >= lost_ns) {
            announce(block, modules, locality);
        }
    }
}

fn announce(
    [time_ns, start, bytes, caller]: Event,
    modules: &mut Modules,
    locality: &mut Locality,
) {
    let change = if bytes == 0 {
        Change::End(start)
    } else {
        let site = modules.locate(caller.saturating_sub(1), time_ns, locality);
        Change::Begin(Block { start, bytes, site, ..Block::default() })
    };
    locality.change(time_ns, ObjectKind::Heap, change);
}
