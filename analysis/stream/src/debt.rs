//! Delay that a timeline carries, by where it came from.
//!
//! A timeline that runs long owes its own excess. One that waits takes on the debt of whoever it
//! waited for, and passes it on to those who wait for it in turn. A nested team's join does this
//! to the thread that forked it; a message or a task dependence is an edge of the same sort.

use std::hash::{Hash, Hasher};

use laggard_record::ContextId;
use smallvec::SmallVec;

use crate::blame::scale;

/// The bound on a debt's size. The smallest entry makes room.
const MAX_ENTRIES: usize = 8;

/// What makes one origin distinct from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OriginKey {
    pub context: ContextId,
    pub outer_thread: Option<u32>,
    pub thread: u32,
    pub region: Option<ContextId>,
    pub workshare: Option<ContextId>,
}

/// One word, since a key is looked up for most delays.
impl Hash for OriginKey {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let id = |context: Option<ContextId>| u64::from(context.unwrap_or_default().0);
        let threads = self.thread ^ self.outer_thread.unwrap_or(0) << 10;
        let places =
            id(Some(self.context)) << 16 ^ id(self.region) << 32 ^ id(self.workshare) << 48;
        state.write_u64(places ^ u64::from(threads));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Origin(OriginKey),
    /// Laggard's own work.
    Tool,
}

#[derive(Clone, Default)]
pub(crate) struct Debt {
    entries: SmallVec<[(Source, u64); 2]>,
}

impl Debt {
    pub fn total_ns(&self) -> u64 {
        self.entries.iter().map(|(_, amount_ns)| amount_ns).sum()
    }

    pub fn add(&mut self, source: Source, amount_ns: u64) {
        if let Some((_, known)) = self.entries.iter_mut().find(|(known, _)| *known == source) {
            *known += amount_ns;
        } else if self.entries.len() < MAX_ENTRIES {
            self.entries.extend((amount_ns > 0).then_some((source, amount_ns)));
        } else if let Some(smallest) = self.entries.iter_mut().min_by_key(|(_, known)| *known)
            && smallest.1 < amount_ns
        {
            *smallest = (source, amount_ns);
        }
    }

    /// Takes on `amount_ns` of another debt, in its proportions.
    pub fn inherit(&mut self, other: &Debt, amount_ns: u64) {
        for (source, part_ns) in other.split(amount_ns) {
            self.add(source, part_ns);
        }
    }

    /// Divides `amount_ns` among the sources, in proportion.
    pub fn split(&self, amount_ns: u64) -> impl Iterator<Item = (Source, u64)> {
        let total_ns = self.total_ns();
        self.entries.iter().map(move |&(source, part)| (source, scale(amount_ns, part, total_ns)))
    }
}
