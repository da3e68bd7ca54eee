//! What each sort of function does to the record. A call has a part before MPI runs and one after.

mod completions;
mod creations;
mod messages;
mod one_sided;

use laggard_record::{Operation, Transfer, WORLD};
use smallvec::SmallVec;

use crate::abi::{Handle, Mpi, StatusRoom};
use crate::arguments::Arguments;
use crate::communicators::{self, Communicator, Found, Key};
use crate::entries::Known;
use crate::handles::Handles;
use crate::{lock, probe, requests};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Init,
    Session,
    Finalize,
    Abort,
    /// Pauses the recording at level 0, and resumes it above that.
    Control,
    /// Sends, receives, or both.
    Message,
    Probe,
    /// Receives what a probe has matched.
    Matched,
    Start,
    Complete,
    /// Completes, or finds nothing.
    Test,
    Cancel,
    Free,
    Synchronise,
    FromRoot,
    ToRoot,
    Collective,
    /// Makes a communicator with the same members.
    Duplicate,
    /// Makes communicators, with all members of a parent.
    Derive,
    /// Makes a communicator, with only its own members.
    Assemble,
    /// Makes a window, or opens a file.
    Window,
    /// Frees a communicator or a window, or closes a file.
    Release,
    /// These four are a window's post, start, complete, and wait or test.
    Expose,
    BeginAccess,
    EndAccess,
    EndExposure,
    /// These three are for one target.
    Lock,
    Flush,
    Unlock,
    /// Only takes time.
    Timed,
}

/// A call in progress.
pub struct Call<'a, K: Known> {
    mpi: &'static Mpi,
    pub arguments: Arguments<'a, K>,
    /// As it was before the call.
    communicator: Found,
    handles: &'a mut Handles,
    /// The first words of the transfer that the call is for, as far as that is known.
    pub purpose: [u64; 2],
    matched: Option<Box<requests::Request>>,
    /// The status of a request that was complete when it was freed.
    outcome: Option<StatusRoom>,
    transfers: &'a mut SmallVec<[Transfer; 8]>,
}

impl<'a, K: Known> Call<'a, K> {
    #[inline(always)]
    pub fn new(
        mpi: &'static Mpi,
        arguments: Arguments<'a, K>,
        handles: &'a mut Handles,
        transfers: &'a mut SmallVec<[Transfer; 8]>,
    ) -> Self {
        Self {
            mpi,
            arguments,
            communicator: Found::Unseen,
            handles,
            purpose: [0; 2],
            matched: None,
            outcome: None,
            transfers,
        }
    }

    #[inline(always)]
    pub fn find_communicator(&mut self) {
        let key = self
            .arguments
            .handle(b'c')
            .map(Key::Communicator)
            .or_else(|| self.arguments.handle(b'w').map(Key::Window))
            .or_else(|| self.arguments.file().map(Key::File));
        if let Some(key) = key {
            self.communicator = communicators::find(self.mpi, key);
        }
    }

    #[inline(always)]
    pub fn prepare(&mut self) {
        use Role::*;
        self.find_communicator();
        match self.arguments.function().role {
            Message | Probe => self.before_message(),
            Matched => self.before_matched(),
            Start | Complete | Test => self.before_requests(),
            Free => self.before_free(),
            Cancel => self.cancel(),
            Synchronise | FromRoot | ToRoot | Collective | Duplicate | Derive | Window => {
                self.aim(self.collective().unwrap_or_default());
            }
            Release => self.release(),
            Finalize => self.stop(None),
            Session if self.arguments.has(b'E') => self.stop(self.arguments.handle_at(b'E', 0)),
            Abort => probe::laggard_flush(),
            Control => match self.arguments.int(b'l') {
                Some(0) => probe::laggard_pause(),
                Some(1..) => probe::laggard_resume(),
                _ => {}
            },
            Init | Session | Assemble | Timed => {}
            Expose | BeginAccess | EndAccess | EndExposure | Lock | Flush | Unlock => {}
        }
    }

    // These two move a transfer word by word. A wider load of words just stored stalls the processor.
    #[inline(always)]
    fn aim(&mut self, Transfer([first, second, _]): Transfer) {
        self.purpose = [first, second];
    }

    #[inline(always)]
    fn emit(&mut self, Transfer([first, second, third]): Transfer) {
        self.transfers.push(const { Transfer([0; 3]) });
        if let Some(Transfer(words)) = self.transfers.last_mut() {
            (words[0], words[1], words[2]) = (first, second, third);
        }
    }

    #[inline(always)]
    pub fn conclude(&mut self, result: i32) {
        use Role::*;
        // A message that did not fit has still been received.
        let class = self.mpi.error_class(result);
        let role = self.arguments.function().role;
        let is_partial = matches!(role, Complete | Test) && class == self.mpi.abi.err_in_status;
        if class != 0 && class != self.mpi.abi.err_truncate && !is_partial {
            return;
        }
        if self.arguments.int_at(b'f', 0) == Some(0) {
            return self.emit(poll());
        }
        if let (Found::Unseen, Some(handle)) = (&self.communicator, self.arguments.handle(b'c')) {
            self.adopt(handle);
        }
        match role {
            Message => self.after_message(),
            Probe => self.after_probe(),
            Matched => self.after_matched(),
            Start => self.start(),
            Complete | Test => self.complete(is_partial),
            Free => self.free(),
            Synchronise | FromRoot | ToRoot | Collective => self.after_collective(),
            Duplicate | Derive | Assemble | Window => self.create(),
            Init | Session => self.join_job(),
            Release => self.issue(self.collective(), None),
            Expose | BeginAccess | EndAccess | EndExposure => self.after_epoch_call(),
            Lock | Flush | Unlock => self.after_lock_call(),
            Finalize | Abort | Control | Cancel | Timed => {}
        }
    }

    #[inline(always)]
    fn communicator(&self) -> Option<&Communicator> {
        if let Found::Own(communicator) = &self.communicator { Some(communicator) } else { None }
    }

    #[inline(always)]
    fn collective(&self) -> Option<Transfer> {
        let communicator = self.communicator()?;
        let root = self
            .arguments
            .int(b'R')
            .filter(|_| !communicator.is_inter)
            .and_then(|root| communicator.peer(root));
        let operation = match (self.arguments.function().role, root) {
            (Role::Synchronise, _)
                if !communicator.is_inter && self.arguments.count() != Some(0) =>
            {
                Operation::Synchronise
            }
            (Role::FromRoot, Some(_)) => Operation::FromRoot,
            (Role::ToRoot, Some(_)) => Operation::ToRoot,
            _ => Operation::Collective,
        };
        Some(Transfer::new(operation, communicator.id, root, Some(communicator.size)))
    }

    fn after_collective(&mut self) {
        // Persistent collectives match in the order in which they were made, not started.
        if let (true, Found::Own(parent)) =
            (self.arguments.function().is_persistent, &mut self.communicator)
        {
            *parent = communicators::table().duplicate(parent);
        }
        self.issue(self.collective(), None);
    }

    fn join_job(&mut self) {
        let session = self.arguments.handle_at(b'e', 0);
        let world = match (self.arguments.function().role, session) {
            (Role::Init, _) => self.mpi.group(self.mpi.world),
            (_, session) => session.and_then(|session| self.mpi.session_world(session)),
        };
        if world.is_some_and(|world| communicators::table().start(world, session)) {
            self.transfers.extend(membership(Operation::Join));
            if session.is_none() && self.mpi.has_one_call_at_a_time() {
                // SAFETY: MPI has only now started, for the first time, and at such a level.
                unsafe { lock::own_all() };
            }
        }
    }

    fn stop(&mut self, session: Option<Handle>) {
        let is_last = communicators::table().stop(session);
        if is_last {
            requests::table().clear();
        }
        // The job goes on while a session does.
        self.transfers
            .extend(membership(Operation::Finalize).filter(|_| is_last && session.is_none()));
        self.aim(self.transfers.first().copied().unwrap_or_default());
    }
}

fn membership(operation: Operation) -> Option<Transfer> {
    communicators::job().map(|(size, rank)| Transfer::new(operation, WORLD, Some(rank), Some(size)))
}

#[inline(always)]
fn poll() -> Transfer {
    Transfer::new(Operation::Poll, 0, None, None)
}
