//! One-sided synchronisation, other than fences.

use laggard_record::{OneSided, Operation, Transfer};

use super::{Call, Role};
use crate::communicators;
use crate::entries::Known;
use crate::epochs::Epoch;

impl<K: Known> Call<'_, K> {
    /// An epoch is two messages between each origin and target. An origin may wait for the first as it starts, or
    /// only as it completes.
    #[inline(never)]
    pub(super) fn after_epoch_call(&mut self) {
        use {OneSided::*, Operation::*};
        let Some(window) = self.communicator().map(|it| it.id) else { return };
        let (epoch, ends): (_, &[_]) = match self.arguments.function().role {
            Role::Expose => (Epoch::Exposure, &[(Send, Exposed)]),
            Role::BeginAccess => (Epoch::Access, &[(Probe, Exposed)]),
            Role::EndAccess => (Epoch::Access, &[(Receive, Exposed), (Send, Completed)]),
            _ => (Epoch::Exposure, &[(Receive, Completed)]),
        };
        let peers = match self.arguments.handle(b'u') {
            Some(group) => communicators::table().begin_epoch(self.mpi, window, epoch, group),
            None => communicators::table().epochs.end(window, epoch),
        };
        for &(operation, tag) in ends {
            for &peer in peers.iter().flat_map(|peers| peers.iter()) {
                self.emit(Transfer::new(operation, window, Some(peer), Some(tag as u32)));
            }
        }
    }

    #[inline(never)]
    pub(super) fn after_lock_call(&mut self) {
        let tag = match self.arguments.function().role {
            Role::Lock if self.arguments.int(b'L') == Some(self.mpi.abi.lock_exclusive) => {
                OneSided::ExclusiveLock
            }
            Role::Lock => OneSided::SharedLock,
            Role::Flush => OneSided::Flush,
            _ => OneSided::Unlock,
        };
        if let Some((window, rank)) = self.communicator().zip(self.arguments.int(b'a'))
            && let Some(target) = window.peer(rank)
        {
            self.emit(Transfer::new(Operation::Probe, window.id, Some(target), Some(tag as u32)));
        }
    }
}
