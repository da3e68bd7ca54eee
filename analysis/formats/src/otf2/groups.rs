//! A trace's communicators: MPI's, and OpenMP's teams.

use rustc_hash::FxHashMap;

use super::regions::MPI;
use crate::Membership;

const LOCATIONS: u8 = 4;
const MEMBERS: u8 = 5;
const SELF: u8 = 6;
const FLAG_GLOBAL_MEMBERS: u32 = 1;

/// A communicator's members, or those on one side of it.
pub(super) enum Group {
    /// Whichever rank uses it.
    Own,
    Listed {
        paradigm: u8,
        /// Each one's place among its paradigm's locations: for MPI, its rank in the job.
        members: Vec<u64>,
        /// Whether events name them by that already.
        is_global: bool,
    },
}

/// A communicator, as one rank sees it.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    /// Those that its events name: of an intercommunicator, the other side.
    pub peers: &'a Group,
    /// Both sides count.
    pub size: u32,
    pub is_inter: bool,
}

#[derive(Default)]
pub(super) struct Groups {
    /// By paradigm.
    locations: FxHashMap<u8, Vec<u64>>,
    groups: FxHashMap<u32, Group>,
    /// Each one's group, and an intercommunicator's second.
    pub communicators: FxHashMap<u32, (u32, Option<u32>)>,
}

impl Group {
    fn size(&self) -> u32 {
        match self {
            Self::Own => 1,
            Self::Listed { members, .. } => members.len() as u32,
        }
    }

    /// The rank in the job of one that an event of `rank` names.
    #[inline]
    pub fn member(&self, member: u32, rank: u32) -> Option<u64> {
        match self {
            Self::Own => Some(rank.into()),
            Self::Listed { is_global: true, .. } => Some(member.into()),
            Self::Listed { members, .. } => members.get(member as usize).copied(),
        }
    }
}

impl Groups {
    pub fn add(&mut self, id: u32, (kind, paradigm, flags): (u8, u8, u32), members: Vec<u64>) {
        let is_global = flags & FLAG_GLOBAL_MEMBERS != 0;
        match kind {
            LOCATIONS => drop(self.locations.insert(paradigm, members)),
            MEMBERS => drop(self.groups.insert(id, Group::Listed { paradigm, members, is_global })),
            SELF => drop(self.groups.insert(id, Group::Own)),
            _ => {}
        }
    }

    /// Each rank's location.
    pub fn ranks(&self) -> &[u64] {
        self.locations.get(&MPI).map_or(&[], Vec::as_slice)
    }

    /// The first communicator that has every rank.
    pub fn world(&self) -> Option<u32> {
        let has_all = |group| match self.groups.get(group) {
            Some(Group::Listed { paradigm: MPI, members, .. }) => {
                members.len() == self.ranks().len()
            }
            _ => false,
        };
        let whole = self.communicators.iter().filter(|(_, it)| it.1.is_none() && has_all(&it.0));
        whole.map(|(id, _)| *id).min()
    }

    /// `sides` remembers, for one rank, whether it is in an intercommunicator's first group.
    #[inline]
    pub fn seen_by(
        &self,
        rank: u32,
        id: u32,
        sides: &mut FxHashMap<u32, bool>,
    ) -> Option<Seen<'_>> {
        let (first, second) = self.communicators.get(&id)?;
        let first = self.groups.get(first)?;
        let Some(second) = second else {
            return Some(Seen { peers: first, size: first.size(), is_inter: false });
        };
        let second = self.groups.get(second)?;
        let has = |group: &Group| match group {
            Group::Own => None,
            Group::Listed { members, .. } => Some(members.contains(&rank.into())),
        };
        let is_first = || has(first).or(has(second).map(|it| !it)).unwrap_or(true);
        let peers = if *sides.entry(id).or_insert_with(is_first) { second } else { first };
        Some(Seen { peers, size: first.size() + second.size(), is_inter: true })
    }

    /// A location's place in a team.
    pub fn membership(&self, group: u32, location: u64) -> Option<Membership> {
        let (thread, size) = match self.groups.get(&self.communicators.get(&group)?.0)? {
            Group::Own => (0, 1),
            Group::Listed { paradigm, members, .. } => {
                let all = self.locations.get(paradigm)?;
                let is_own = |member: &u64| all.get(*member as usize) == Some(&location);
                (members.iter().position(is_own)?, members.len())
            }
        };
        Some(Membership { group, thread: thread as u32, size: size as u32 })
    }
}
