//! Finding the context for "this region or construct, inside that context".

use std::sync::atomic::Ordering::Relaxed;

use laggard_record::{ContextId, Kind};
use rustc_hash::FxHashMap;

use crate::names::NameId;
use crate::registry::UNLOADINGS;

/// Those with their whole paths. Ids must fit the ring's 16 bits.
pub(crate) const MAX_CONTEXTS: usize = 32_768;
/// So many follow with shortened paths, then so many that are not regions, and then a few without names.
pub(crate) const SHORT_CONTEXTS: usize = 2048;
pub(crate) const CONSTRUCT_CONTEXTS: usize = 2048;
const ADDRESS_MASK: u64 = (1 << 48) - 1;
const RECENT_BITS: u32 = 9;
/// What one thread's cache may hold before it starts again.
const MAX_CACHED: usize = 7000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
pub(crate) struct ContextKey {
    /// A region's name, a construct's code address, a [`call_subject`] or a [`launch_subject`].
    pub subject: u64,
    parent_and_kind: u32,
}

/// An MPI call has both a name and an address, and a declared construct only a name. A program's addresses have 47 bits.
/// No code lies as low as the id of a chain of calls, which may stand for the address.
#[inline(always)]
pub(crate) fn call_subject(name: u32, site: u64) -> u64 {
    u64::from(name) << 48 | site & ADDRESS_MASK
}

/// A kernel has both a name and a launch site. Site 0 leaves a plain region's subject.
#[inline(always)]
pub(crate) fn launch_subject(name: NameId, site: u32) -> u64 {
    u64::from(site) << 32 | u64::from(name.0)
}

impl ContextKey {
    /// The index of a kernel's launch site, or of the chain of calls that led to an MPI call.
    pub fn launch(self) -> Option<usize> {
        let id = match self.kind() {
            Kind::Region => (self.subject >> 32) as usize,
            Kind::Mpi => {
                Some((self.subject & ADDRESS_MASK) as usize).filter(|&id| id <= MAX_CONTEXTS)?
            }
            _ => 0,
        };
        id.checked_sub(1)
    }

    pub fn name(self) -> Option<NameId> {
        match self.kind() {
            Kind::Region => Some(NameId(self.subject as u32)),
            _ => Some(NameId((self.subject >> 48) as u32)).filter(|name| name.0 != 0),
        }
    }

    pub fn address(self) -> Option<u64> {
        Some(self.subject & ADDRESS_MASK).filter(|&address| {
            address != 0 && self.kind() != Kind::Region && self.launch().is_none()
        })
    }

    /// What stands for this key once there are too many.
    pub fn overflow(self) -> Self {
        let subject = match self.kind() {
            Kind::Region => NameId::OVERFLOW.0.into(),
            Kind::Mpi => self.subject & !ADDRESS_MASK,
            _ => 0,
        };
        Self::new(ContextId::ROOT, self.kind(), subject)
    }

    #[inline(always)]
    pub fn new(parent: ContextId, kind: Kind, subject: u64) -> Self {
        Self { subject, parent_and_kind: (kind as u32) << 16 | parent.0 }
    }

    pub fn parent(self) -> ContextId {
        ContextId(self.parent_and_kind & 0xffff)
    }

    pub fn kind(self) -> Kind {
        Kind::ALL[(self.parent_and_kind >> 16) as usize]
    }

    #[inline(always)]
    fn recent_index(self) -> usize {
        let mixed = self.subject as u32 ^ self.parent_and_kind.rotate_left(12);
        (mixed.wrapping_mul(0x9e37_79b1) >> (u32::BITS - RECENT_BITS)) as usize
    }
}

/// The contexts that one thread has been in: a direct-mapped table in front of a hash map.
pub(crate) struct ContextCache {
    /// An empty entry has the root's key, which is never looked up.
    recent: Box<[(ContextKey, ContextId); 1 << RECENT_BITS]>,
    all: FxHashMap<ContextKey, ContextId>,
    keeps_recent: bool,
    /// The count of unloadings that it has followed.
    unloadings: u32,
}

impl ContextCache {
    /// Without `keeps_recent`, [`recent`](Self::recent) finds nothing. That is only for keys with no
    /// address, whose meaning cannot change.
    pub fn new(keeps_recent: bool) -> Self {
        Self {
            recent: crate::boxed_array(Default::default()),
            all: FxHashMap::default(),
            keeps_recent,
            unloadings: UNLOADINGS.load(Relaxed),
        }
    }

    #[inline(always)]
    pub fn recent(&self, key: ContextKey) -> Option<ContextId> {
        let (known, context) = self.recent[key.recent_index()];
        (known == key).then_some(context)
    }

    #[inline(always)]
    pub fn id(&mut self, key: ContextKey) -> ContextId {
        if self.unloadings != UNLOADINGS.load(Relaxed) {
            self.clear();
        }
        self.recent(key).unwrap_or_else(|| self.learn(key))
    }

    #[cold]
    fn clear(&mut self) {
        self.unloadings = UNLOADINGS.load(Relaxed);
        self.recent.fill(Default::default());
        self.all.clear();
    }

    #[cold]
    fn learn(&mut self, key: ContextKey) -> ContextId {
        let context = self.all.get(&key).copied().unwrap_or_else(|| {
            let _undisturbed = crate::Undisturbed::default();
            if self.all.len() == MAX_CACHED {
                self.all.clear();
            }
            *self.all.entry(key).or_insert(crate::registry::context(key))
        });
        if self.keeps_recent {
            self.recent[key.recent_index()] = (key, context);
        }
        context
    }
}
