//! The collectives that some members have joined so far.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Past this many communicators, those at rest are forgotten. A program may make them without end.
const MANY_COMMUNICATORS: usize = 4096;

/// A rank, in one of its communicators.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Membership {
    /// Its rank in the whole job.
    pub rank: u32,
    /// An id that all members agree on.
    pub communicator: u64,
    /// The number of members, or 0 if this record does not say.
    pub size: u32,
}

/// Why a collective will never be whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// A member joined it, and the record was lost.
    Record,
    /// A member is not known to have joined it.
    Member,
}

#[derive(Default)]
struct Communicator {
    size: u32,
    /// How many collectives each member seen so far has joined.
    joined: FxHashMap<u32, u64>,
}

impl Communicator {
    /// How many collectives all its members have passed.
    fn passed_by_all(&self) -> u64 {
        let least = self.joined.values().min().filter(|_| self.joined.len() >= self.size as usize);
        least.copied().unwrap_or(0)
    }

    /// The same, of those among the `running` ranks that are not gone.
    fn passed_by_running(&self, is_gone: impl Fn(u32) -> bool, running: usize) -> u64 {
        let counts = self.joined.iter().filter(|(rank, _)| !is_gone(**rank)).map(|(_, it)| *it);
        // A member that has not shown itself may be any other rank that is still running.
        let may_lack_one =
            self.joined.len() < self.size as usize && counts.clone().count() < running;
        if may_lack_one { 0 } else { counts.min().unwrap_or(u64::MAX) }
    }
}

struct Open<T> {
    members: u32,
    shared: T,
}

/// Brings the members of each collective together, around one `T`.
pub struct Collectives<T> {
    communicators: FxHashMap<u64, Communicator>,
    most_communicators: usize,
    /// By communicator and ordinal.
    open: FxHashMap<(u64, u64), Open<T>>,
}

impl<T> Default for Collectives<T> {
    fn default() -> Self {
        let (communicators, open) = Default::default();
        Self { communicators, most_communicators: MANY_COMMUNICATORS, open }
    }
}

impl<T> Collectives<T> {
    /// Joins a member's next collective, whose `T` the first makes and each one `visit`s. The last
    /// gets it back.
    #[inline]
    pub fn join(
        &mut self,
        member: Membership,
        new: impl FnOnce() -> T,
        visit: impl FnOnce(&mut T),
    ) -> Option<T> {
        let ordinal = self.skip(member, 1);
        let mut open = match self.open.entry((member.communicator, ordinal)) {
            Entry::Occupied(open) => open,
            vacant => vacant.insert_entry(Open { members: 0, shared: new() }),
        };
        visit(&mut open.get_mut().shared);
        open.get_mut().members += 1;
        (open.get().members >= member.size).then(|| open.remove().shared)
    }

    /// Takes a member's next `count` places without joining, and returns the first.
    #[inline]
    pub fn skip(&mut self, member: Membership, count: u64) -> u64 {
        let communicator = self.communicators.entry(member.communicator).or_default();
        communicator.size = communicator.size.max(member.size);
        let joined = communicator.joined.entry(member.rank).or_default();
        std::mem::replace(joined, joined.saturating_add(count))
    }

    /// Hands over those whose missing members have passed them, or are gone. `running` counts the
    /// ranks that are not.
    pub fn abandon(
        &mut self,
        is_gone: impl Fn(u32) -> bool,
        running: usize,
        mut take: impl FnMut(T, Lack),
    ) {
        let mut passed: FxHashMap<u64, u64> = FxHashMap::default();
        let hopeless = self.open.extract_if(|(id, ordinal), _| {
            let find = || self.communicators[id].passed_by_running(&is_gone, running);
            *ordinal < *passed.entry(*id).or_insert_with(find)
        });
        let mut passed_by_all: FxHashMap<u64, u64> = FxHashMap::default();
        for ((id, ordinal), open) in hopeless {
            let find = || self.communicators[&id].passed_by_all();
            let is_lost = ordinal < *passed_by_all.entry(id).or_insert_with(find);
            take(open.shared, if is_lost { Lack::Record } else { Lack::Member });
        }
        if self.communicators.len() > self.most_communicators {
            // When all members have counted equally far, all can count from zero again.
            self.communicators.retain(|id, it| {
                passed.contains_key(id) || it.joined.values().max() != Some(&it.passed_by_all())
            });
            self.most_communicators = MANY_COMMUNICATORS.max(2 * self.communicators.len());
        }
    }

    /// Hands over all that are open, with their communicators, in order. Members keep their places.
    pub fn forget(&mut self) -> Vec<(u64, T)> {
        let mut open: Vec<_> = self.open.drain().collect();
        open.sort_unstable_by_key(|(key, _)| *key);
        open.into_iter().map(|((id, _), open)| (id, open.shared)).collect()
    }

    /// Those that wait for more members.
    pub fn under_way(&self) -> impl ExactSizeIterator<Item = &T> {
        self.open.values().map(|open| &open.shared)
    }
}
