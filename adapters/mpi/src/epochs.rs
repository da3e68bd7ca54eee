//! The ranks with which each window is in an epoch of post and start.

use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::abi::{Group, Handle, Mpi};

/// Open MPI searches the whole job for each rank that it translates, so the last so many groups are kept.
const GROUPS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Epoch {
    Exposure,
    Access,
}

pub struct Epochs {
    /// By the window's id.
    open: FxHashMap<(u64, Epoch), Arc<[u32]>>,
    /// Copies, since the program may free its own, with their ranks in the job. The last was used last.
    groups: Vec<(Group, Arc<[u32]>)>,
}

impl Epochs {
    pub const fn new() -> Self {
        Self { open: FxHashMap::with_hasher(FxBuildHasher), groups: Vec::new() }
    }

    /// Returns the ranks of a group of the program's.
    pub fn begin(
        &mut self,
        mpi: &'static Mpi,
        window: u64,
        epoch: Epoch,
        group: Handle,
        world: &Group,
    ) -> Option<Arc<[u32]>> {
        let size = mpi.group_size(group).filter(|&size| size > 0)?;
        let known = match self
            .groups
            .iter()
            .rposition(|(it, _)| it.size == size && it.has_members_of(group))
        {
            Some(at) => self.groups.remove(at),
            None => {
                let copy = mpi.copy_of_group(group)?;
                let ranks =
                    (0..size).map(|rank| copy.rank_in(rank, world)).collect::<Option<_>>()?;
                (copy, ranks)
            }
        };
        let ranks = known.1.clone();
        self.groups.drain(..self.groups.len().saturating_sub(GROUPS - 1));
        self.groups.push(known);
        self.open.insert((window, epoch), ranks.clone());
        Some(ranks)
    }

    /// Returns the ranks that it was begun with.
    pub fn end(&mut self, window: u64, epoch: Epoch) -> Option<Arc<[u32]>> {
        self.open.remove(&(window, epoch))
    }

    /// Call before a session ends, which they must not outlast.
    pub fn free_groups(&mut self) {
        self.groups.clear();
    }
}
