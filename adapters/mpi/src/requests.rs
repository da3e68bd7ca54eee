//! What each request is for, until it completes.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use laggard_record::{Operation, Transfer};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::abi::Handle;
use crate::arguments::Status;
use crate::communicators::Communicator;
use crate::lock::{Lock, Locked};
use crate::shifted::is_shifted;

/// Both MPIs give one handle to all sends that are over at once. A program that never waits for
/// them must not grow our table.
const MAX_SHARING: usize = 1 << 16;
/// Most requests complete before this many more are made, and never reach a hash table.
const RECENT: usize = 16;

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

    #[inline(always)]
    pub fn has_wildcard(&self) -> bool {
        self.peer.is_none() || self.tag.is_none()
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

/// The time of the table and the number of its requests, one of which changes whenever they do.
pub type Version = (u64, usize);

/// Matched messages and requests have handles of their own.
pub struct Table {
    /// The newest requests, oldest first. Those that have ended leave holes, but not at the end.
    recent: [(Handle, Option<Request>); RECENT],
    recent_len: usize,
    /// The number of requests.
    len: usize,
    requests: FxHashMap<Handle, Request>,
    /// Those whose handle was in use already, oldest first.
    later: FxHashMap<Handle, Vec<Request>>,
    pub messages: FxHashMap<Handle, Request>,
}

static TABLE: Lock<Table> = Lock::new(Table {
    recent: [const { (0, None) }; RECENT],
    recent_len: 0,
    len: 0,
    requests: FxHashMap::with_hasher(FxBuildHasher),
    later: FxHashMap::with_hasher(FxBuildHasher),
    messages: FxHashMap::with_hasher(FxBuildHasher),
});
/// Only written with the table locked.
static CLOCK: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub fn table() -> Locked<'static, Table> {
    TABLE.lock()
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

    pub fn version(&self) -> Version {
        (now(), self.len)
    }

    #[inline(always)]
    pub fn insert(&mut self, handle: Handle, mut request: Request) {
        request.made = self.tick();
        if self.recent_len >= RECENT {
            self.age_recent();
        }
        self.recent[self.recent_len] = (handle, Some(request));
        (self.recent_len, self.len) = (self.recent_len + 1, self.len + 1);
    }

    #[inline(never)]
    fn age_recent(&mut self) {
        for at in 0..std::mem::take(&mut self.recent_len) {
            if let Some(request) = self.recent[at].1.take() {
                self.insert_older(self.recent[at].0, request);
            }
        }
    }

    fn insert_older(&mut self, handle: Handle, request: Request) {
        match self.requests.entry(handle) {
            Entry::Vacant(free) => _ = free.insert(request),
            Entry::Occupied(_) => {
                let later = self.later.entry(handle).or_default();
                if later.len() == MAX_SHARING {
                    self.len -= later.drain(..MAX_SHARING / 2).len();
                }
                later.push(request);
            }
        }
    }

    /// Shows `visit` the request that had this handle at `then`, and removes it if that returns true.
    #[inline(always)]
    pub fn visit(&mut self, handle: Handle, then: u64, visit: impl FnOnce(&mut Request) -> bool) {
        let is_it = |(its, request): &(Handle, Option<Request>)| {
            *its == handle && request.as_ref().is_some_and(|it| it.made <= then)
        };
        let recent = self.recent[..self.recent_len].iter().rposition(is_it);
        let found = match recent {
            Some(at) => self.recent[at].1.as_mut().map(|request| (request, None)),
            None => self.find_older(handle, then),
        };
        let Some((request, later)) = found else { return };
        if !visit(request) {
            return;
        }
        self.len -= 1;
        let Some(at) = recent else { return self.remove_older(handle, later) };
        self.recent[at].1 = None;
        while let [.., (_, None)] = self.recent[..self.recent_len] {
            self.recent_len -= 1;
        }
    }

    /// The request, and its place if it is among the later ones.
    #[inline(never)]
    fn find_older(&mut self, handle: Handle, then: u64) -> Option<(&mut Request, Option<usize>)> {
        if let Some(later) = self.later.get_mut(&handle)
            && let Some(at) = later.iter().rposition(|it| it.made <= then)
        {
            return Some((&mut later[at], Some(at)));
        }
        self.requests.get_mut(&handle).filter(|it| it.made <= then).map(|it| (it, None))
    }

    /// The same for a request that stays. It is apart so that rare calls add no copies of the above.
    #[inline(never)]
    pub fn inspect(&mut self, handle: Handle, then: u64, inspect: &mut dyn FnMut(&mut Request)) {
        self.visit(handle, then, |request| {
            inspect(request);
            false
        });
    }

    /// Removes the first request with a handle, or one of the later ones.
    #[inline(never)]
    fn remove_older(&mut self, handle: Handle, at: Option<usize>) {
        let Some(later) = self.later.get_mut(&handle) else {
            return drop(self.requests.remove(&handle));
        };
        let removed = later.remove(at.unwrap_or(0));
        if at.is_none() {
            self.requests.insert(handle, removed);
        }
        if later.is_empty() {
            self.later.remove(&handle);
        }
    }

    pub fn clear(&mut self) {
        self.age_recent();
        self.len = 0;
        self.requests.clear();
        self.later.clear();
        self.messages.clear();
    }
}
