//! What each request is for, until it completes.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use laggard_record::{Operation, Transfer};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::abi::Handle;
use crate::arguments::Status;
use crate::communicators::Communicator;
use crate::shifted::is_shifted;

/// Both MPIs give one handle to all sends that are over at once. A program that never waits for
/// them must not grow our table.
const MAX_SHARING: usize = 1 << 16;

/// What a receive asks for. `None` is a wildcard.
#[derive(Clone)]
pub struct Wanted {
    pub communicator: Communicator,
    pub peer: Option<u32>,
    pub tag: Option<u32>,
}

impl Wanted {
    #[inline(always)]
    pub fn transfer(&self, operation: Operation) -> Transfer {
        Transfer::new(operation, self.communicator.id, self.peer, self.tag)
    }

    /// The same without wildcards, if the status resolves them and that channel can be matched.
    #[inline(always)]
    pub fn resolved(&self, operation: Operation, status: Option<Status>) -> Option<Transfer> {
        let peer = self.peer.or_else(|| self.communicator.peer(status?.source))?;
        let tag = self.tag.or_else(|| status?.tag.try_into().ok())?;
        let end = Transfer::new(operation, self.communicator.id, Some(peer), Some(tag));
        if is_shifted(&end) { None } else { Some(end) }
    }
}

#[derive(Default)]
pub struct Request {
    /// The send or the collective that it starts.
    pub start: Option<Transfer>,
    pub receive: Option<Wanted>,
    pub is_persistent: bool,
    /// Whether the program has asked for that since it was started.
    pub may_be_cancelled: bool,
    /// 0 while a persistent request is inactive.
    pub id: u32,
    /// When it was made, by [`now`].
    pub made: u64,
}

/// Matched messages and requests have handles of their own.
pub struct Table {
    requests: FxHashMap<Handle, Request>,
    /// Those whose handle was in use already, oldest first.
    later: FxHashMap<Handle, Vec<Request>>,
    pub messages: FxHashMap<Handle, Request>,
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    requests: FxHashMap::with_hasher(FxBuildHasher),
    later: FxHashMap::with_hasher(FxBuildHasher),
    messages: FxHashMap::with_hasher(FxBuildHasher),
});
/// Only written with the table locked.
static CLOCK: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub fn table() -> MutexGuard<'static, Table> {
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No request that is made later is older than this. Another thread may get a handle again as soon
/// as MPI has freed it, before the thread that completed it has looked it up.
#[inline(always)]
pub fn now() -> u64 {
    CLOCK.load(Relaxed)
}

impl Table {
    #[inline(always)]
    fn tick(&mut self) -> u64 {
        CLOCK.store(now() + 1, Relaxed);
        now()
    }

    #[inline(always)]
    pub fn new_id(&mut self) -> u32 {
        (self.tick() % u64::from(Transfer::LAST_REQUEST)) as u32 + 1
    }

    #[inline(always)]
    pub fn insert(&mut self, handle: Handle, mut request: Request) {
        request.made = self.tick();
        match self.requests.entry(handle) {
            Entry::Vacant(free) => _ = free.insert(request),
            Entry::Occupied(_) => {
                let later = self.later.entry(handle).or_default();
                if later.len() == MAX_SHARING {
                    later.drain(..MAX_SHARING / 2);
                }
                later.push(request);
            }
        }
    }

    /// Shows `visit` the request that had this handle at `then`, and removes it if that returns true.
    #[inline(always)]
    pub fn visit(&mut self, handle: Handle, then: u64, visit: impl FnOnce(&mut Request) -> bool) {
        let later = if self.later.is_empty() { None } else { self.later.get_mut(&handle) };
        let found =
            later.and_then(|later| Some((later.iter().rposition(|it| it.made <= then)?, later)));
        let request = match found {
            Some((at, later)) => Some((&mut later[at], Some(at))),
            None => {
                self.requests.get_mut(&handle).filter(|it| it.made <= then).map(|it| (it, None))
            }
        };
        let Some((request, at)) = request else { return };
        match (visit(request), at, self.later.is_empty()) {
            (false, ..) => {}
            (true, None, true) => _ = self.requests.remove(&handle),
            (true, ..) => self.remove_shared(handle, at),
        }
    }

    /// The same for a request that stays. It is apart so that rare calls add no copies of the above.
    #[inline(never)]
    pub fn inspect(&mut self, handle: Handle, then: u64, inspect: &mut dyn FnMut(&mut Request)) {
        let later = self.later.get_mut(&handle).into_iter().flatten().rev();
        let mut newest_first = later.chain(self.requests.get_mut(&handle));
        if let Some(request) = newest_first.find(|request| request.made <= then) {
            inspect(request);
        }
    }

    /// Removes the first request with a handle, or one of the later ones.
    fn remove_shared(&mut self, handle: Handle, at: Option<usize>) {
        let Entry::Occupied(mut later) = self.later.entry(handle) else {
            return drop(self.requests.remove(&handle));
        };
        let removed = later.get_mut().remove(at.unwrap_or(0));
        if at.is_none() {
            self.requests.insert(handle, removed);
        }
        if later.get().is_empty() {
            later.remove();
        }
    }

    pub fn clear(&mut self) {
        self.requests.clear();
        self.later.clear();
        self.messages.clear();
    }
}
