//! Making and freeing communicators, windows and files.

use laggard_record::{Operation, Transfer};

use super::{Call, Role};
use crate::abi::Handle;
use crate::communicators::{self, Found, Key};
use crate::entries::Known;

impl<K: Known> Call<'_, K> {
    /// Takes in a communicator that was made unseen, such as `MPI_COMM_SELF`.
    #[cold]
    pub(super) fn adopt(&mut self, handle: Handle) {
        let mut table = communicators::table();
        let adopted = table.assemble(self.mpi, handle, None);
        table.insert(Key::Communicator(handle), adopted.clone());
        self.communicator = adopted.into();
    }

    pub(super) fn create(&mut self) {
        self.issue(self.collective(), None);
        let shared = self
            .arguments
            .handle_at(b'W', 0)
            .map(Key::Window)
            .or(self.arguments.file_at(b'H').map(Key::File));
        let handle = self.arguments.handle_at(b'o', 0).unwrap_or(self.mpi.null);
        let mut table = communicators::table();
        let tag =
            (self.arguments.int(b'g').unwrap_or(0), self.arguments.text(b'G').unwrap_or_default());
        let made = match (self.arguments.function().role, self.communicator()) {
            (Role::Duplicate | Role::Window, parent) => {
                parent.map(|parent| table.duplicate(parent))
            }
            (Role::Derive, Some(parent)) => table.derive(self.mpi, parent, handle),
            _ => table.assemble(self.mpi, handle, Some(tag)),
        };
        if let (Some(made), Some((_, rank))) = (&made, communicators::job()) {
            self.emit(Transfer::new(Operation::Join, made.id, Some(rank), Some(made.size)));
            // With no parent to be collective over, it is so over its own members.
            if self.arguments.function().role == Role::Assemble {
                self.emit(Transfer::new(Operation::Collective, made.id, None, Some(made.size)));
            }
        }
        if shared.is_some() || handle != self.mpi.null {
            table.insert(shared.unwrap_or(Key::Communicator(handle)), made);
        }
    }

    /// Before the call, since the handle is free for another thread as soon as MPI has run. The
    /// members of a window or a file meet to free it, and those of a communicator do not.
    pub(super) fn release(&mut self) {
        let shared = self
            .arguments
            .handle_at(b'X', 0)
            .map(Key::Window)
            .or(self.arguments.file_at(b'Y').map(Key::File));
        self.communicator = shared.map_or(Found::Unseen, |key| communicators::find(self.mpi, key));
        self.aim(self.collective().unwrap_or_default());
        if let Some(key) = shared.or(self.arguments.handle_at(b'x', 0).map(Key::Communicator)) {
            communicators::table().remove(key);
        }
    }
}
