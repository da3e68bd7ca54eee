//! Starting, waiting for, testing and freeing requests.

use laggard_record::{Operation, Transfer};

use super::{Call, Role, poll};
use crate::abi::Mpi;
use crate::arguments::Status;
use crate::entries::Known;
use crate::requests::{self, Request, Wanted};
use crate::{long_arrays, shifted};

impl<K: Known> Call<'_, K> {
    #[inline(always)]
    pub(super) fn before_requests(&mut self) {
        self.handles.save(self.mpi, &self.arguments);
        self.arguments.keep_all_statuses();
        self.aim(Transfer::new(Operation::Done, 0, None, None));
    }

    pub(super) fn start(&mut self) {
        let mut table = requests::table();
        for at in 0..self.arguments.requests().len {
            let (Some(before), id) = (self.handles.get(at), table.new_id()) else { break };
            // Open MPI replaces a persistent request that is still in use.
            let after = self.arguments.handle_at(b'r', at).unwrap_or(before);
            let mut moved = None;
            table.visit(before, self.handles.then, |request| {
                // A persistent send may have been made before its channel was shifted.
                request.start = request
                    .start
                    .filter(|it| it.operation() != Operation::Send || !shifted::is_shifted(it));
                self.activate(request, id);
                moved = (after != before).then(|| std::mem::take(request));
                moved.is_some()
            });
            moved.into_iter().for_each(|request| table.insert(after, request));
        }
    }

    /// With `is_partial`, each status says whether its request has completed.
    #[inline(always)]
    pub(super) fn complete(&mut self, is_partial: bool) {
        let (array, by_value) = (self.arguments.requests(), self.arguments.handle(b'q'));
        let is_long = self.arguments.picks_one() && array.len >= long_arrays::LONG;
        let count = match (self.arguments.int_at(b'k', 0), self.arguments.has(b'i')) {
            (Some(count), _) => (count.max(0) as usize).min(array.len),
            (None, true) => 1,
            (None, false) => array.len + usize::from(by_value.is_some()),
        };
        if count > 0 {
            let mut table = requests::table();
            for at in 0..count {
                // An index of `MPI_UNDEFINED` is out of range.
                let index = match self.arguments.int_at(b'i', at) {
                    Some(index) => index as usize,
                    None => at,
                };
                let mut handle = by_value.or(self.handles.get(index));
                if is_long {
                    handle = long_arrays::completed(self.mpi, &mut table, array, index, handle);
                }
                let (Some(handle), status) = (handle, self.arguments.status(at)) else { continue };
                if !(is_partial
                    && status.is_some_and(|status| {
                        self.mpi.error_class(status.error) == self.mpi.abi.err_pending
                    }))
                {
                    table.visit(handle, self.handles.then, |request| {
                        self.finish(request, status);
                        // `MPI_Request_get_status` leaves the request to a later call.
                        !request.is_persistent && !self.arguments.has(b'q')
                    });
                }
            }
            if is_long {
                long_arrays::after(&table);
            }
        }
        if self.transfers.is_empty() && self.arguments.function().role == Role::Test {
            self.emit(poll());
        }
    }

    pub(super) fn cancel(&mut self) {
        if let Some(handle) = self.arguments.handle_at(b'r', 0) {
            requests::table().inspect(handle, requests::now(), &mut |request| {
                request.may_be_cancelled = request.id != 0;
            });
        }
    }

    /// This is the last chance to learn which message a request has taken, if any.
    pub(super) fn before_free(&mut self) {
        self.before_requests();
        let Some(handle) = self.handles.get(0) else { return };
        let mut is_open = false;
        requests::table().inspect(handle, self.handles.then, &mut |request| {
            is_open = is_undecided(request);
        });
        self.outcome = is_open.then(|| self.mpi.status_if_complete(handle)).flatten();
    }

    /// A freed receive that names its channel is taken to arrive, since its place there is used up.
    pub(super) fn free(&mut self) {
        let Some(handle) = self.handles.get(0) else { return };
        let outcome = self.outcome.take();
        // SAFETY: MPI has filled it, and it lives to the end of this function.
        let status =
            outcome.as_ref().map(|it| unsafe { Status::at(it.as_ptr() as usize, self.mpi.abi) });
        requests::table().visit(handle, self.handles.then, |request| {
            if status.is_none() && is_undecided(request) {
                let receive = request.receive.as_ref().map(|it| it.transfer(Operation::Receive));
                receive.into_iter().for_each(shifted::add);
            }
            self.finish(request, status);
            true
        });
    }

    #[inline(always)]
    fn finish(&mut self, request: &mut Request, status: Option<Status>) {
        let id = std::mem::take(&mut request.id);
        if id == 0 {
            return;
        }
        if request.may_be_cancelled {
            note_cancelled_send(self.mpi, request, status.map(|status| status.address));
        }
        if request.start.is_some() {
            self.emit(Transfer::on_request(Operation::Done, id));
        }
        if let Some(wanted) = &request.receive {
            let is_exchange = request.start.is_some();
            let status = status.filter(|_| !is_exchange || self.mpi.fills_status_of_exchange());
            if is_exchange && status.is_none() && wanted.has_wildcard() {
                shifted::add_unresolved(wanted.transfer(Operation::Receive));
            }
            let is_cancelled =
                !is_exchange && status.is_some_and(|status| self.mpi.is_cancelled(status.address));
            let received = wanted.resolved(Operation::Receive, status).filter(|_| !is_cancelled);
            self.emit(
                received
                    .map_or(Transfer::on_request(Operation::Cancel, id), |it| it.with_request(id)),
            );
        }
    }
}

/// Whether only its status can tell which place on a channel a request has taken.
fn is_undecided(request: &Request) -> bool {
    let has_wildcard = request.receive.as_ref().is_some_and(Wanted::has_wildcard);
    request.id != 0 && (has_wildcard || request.may_be_cancelled)
}

/// For a request that is ending, and that the program has tried to cancel.
#[cold]
#[inline(never)]
fn note_cancelled_send(mpi: &Mpi, request: &mut Request, status: Option<usize>) {
    request.may_be_cancelled = false;
    if let Some((send, status)) = request.start.zip(status)
        && mpi.is_cancelled(status)
    {
        shifted::add(send);
    }
}
