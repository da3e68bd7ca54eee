//! The collector's end of `liblaggard_heap`'s queue, if that library is loaded.

use laggard_locality::{Block, Change, Locality, ObjectKind};

use crate::code::Modules;

/// Gives the oldest event's time, address, size and return address. The size is 0 for a free, and
/// the address too if events were lost.
type Next = extern "C" fn(&mut [u64; 4]) -> bool;

/// The queue's length, so that a busy allocator cannot keep a pass from ending.
const MAX_EVENTS: usize = 8192;

pub(crate) struct Heap(Next);

impl Heap {
    pub fn find() -> Option<Self> {
        // SAFETY: the name is terminated, and only `liblaggard_heap` defines it, with this type.
        // That library is preloaded, and so never unloaded.
        unsafe {
            let next = libc::dlsym(libc::RTLD_DEFAULT, c"laggard_heap_next_v1".as_ptr());
            // The second call frees a failure's message, which LeakSanitizer would report.
            while !libc::dlerror().is_null() {}
            std::mem::transmute::<*mut libc::c_void, Option<Next>>(next).map(Self)
        }
    }

    pub fn drain(&self, now_ns: u64, modules: &mut Modules, locality: &mut Locality) {
        let mut event = [0; 4];
        for _ in 0..=MAX_EVENTS {
            if !self.0(&mut event) {
                return;
            }
            let change = match event {
                [_, 0, ..] => {
                    // A block that began after the first loss may have lost its end too.
                    locality.change(now_ns, ObjectKind::Heap, Change::Forget);
                    Change::Forget
                }
                [_, start, 0, _] => Change::End(start),
                [_, start, bytes, caller] => {
                    let site = modules.locate(caller.saturating_sub(1), locality);
                    Change::Begin(Block { start, bytes, site, ..Block::default() })
                }
            };
            locality.change(event[0], ObjectKind::Heap, change);
        }
    }
}
