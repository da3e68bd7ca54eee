//! Sends, receives and probes.

use laggard_record::{Operation, Transfer};

use super::Call;
use crate::entries::Known;
use crate::requests::{self, Request, Wanted};
use crate::shifted::is_shifted;

impl<K: Known> Call<'_, K> {
    /// `None` if the function sends nothing, or only to `MPI_PROC_NULL`.
    #[inline(always)]
    fn send(&self) -> Option<Transfer> {
        let communicator = self.communicator()?;
        let (peer, tag) =
            (communicator.peer(self.arguments.int(b'p')?)?, self.arguments.int(b't')?);
        Some(Transfer::new(Operation::Send, communicator.id, Some(peer), tag.try_into().ok()))
    }

    #[inline(always)]
    fn wanted(&self) -> Option<Wanted> {
        let source = self.arguments.int(b'P').filter(|&source| source != self.mpi.abi.proc_null)?;
        let communicator = self.communicator()?;
        let peer =
            if source == self.mpi.abi.any_source { None } else { Some(communicator.peer(source)?) };
        let tag = self
            .arguments
            .int(b'T')
            .filter(|&tag| tag != self.mpi.abi.any_tag)
            .map(|tag| tag as u32);
        Some(Wanted { communicator: communicator.clone(), peer, tag })
    }

    #[inline(always)]
    pub(super) fn before_message(&mut self) {
        self.arguments.keep_statuses(1);
        if let Some(wanted) = self.wanted() {
            self.aim(wanted.transfer(Operation::Post));
        } else if let Some(send) = self.send() {
            self.aim(send);
        }
    }

    #[inline(always)]
    pub(super) fn after_message(&mut self) {
        let send = match self.send() {
            Some(send) if !is_shifted(&send) => send,
            _ => return self.issue(None, self.wanted()),
        };
        let length = self.arguments.count().zip(self.arguments.handle(b'd'));
        let bytes = length.and_then(|(count, datatype)| self.mpi.bytes(count, datatype));
        self.issue(Some(send.with_bytes(bytes.unwrap_or(u64::MAX))), self.wanted());
    }

    /// Records what a call has done or, with a request, begun or prepared.
    #[inline(always)]
    pub(super) fn issue(&mut self, start: Option<Transfer>, receive: Option<Wanted>) {
        let Some(handle) = self.arguments.handle_at(b'r', 0) else {
            if let Some(start) = start {
                self.emit(start);
            }
            if let Some(wanted) = receive
                && let Some(received) =
                    wanted.resolved(Operation::Receive, self.arguments.status(0))
            {
                self.emit(received);
            }
            return;
        };
        let mut request = Request {
            start,
            receive,
            is_persistent: self.arguments.function().is_persistent,
            ..Request::default()
        };
        let mut table = requests::table();
        if !request.is_persistent {
            self.activate(&mut request, table.new_id());
        }
        // Even an empty one is kept: it may share its handle with sends.
        table.insert(handle, request);
    }

    #[inline(always)]
    pub(super) fn activate(&mut self, request: &mut Request, id: u32) {
        request.id = id;
        if let Some(start) = request.start {
            self.emit(start.with_request(id));
        }
        if let Some(wanted) = &request.receive {
            self.emit(wanted.transfer(Operation::Post).with_request(id));
        }
    }

    pub(super) fn after_probe(&mut self) {
        let Some(wanted) = self.wanted() else { return };
        let Some(found) = wanted.resolved(Operation::Probe, self.arguments.status(0)) else {
            return;
        };
        self.emit(found);
        // A matched probe takes the message, as posting a receive for it would.
        if let Some(message) = self.arguments.handle_at(b'm', 0) {
            let (peer, tag) =
                (found.row().peer.map(|rank| rank.0), found.row().tag.map(|tag| tag as u32));
            let mut request =
                Request { receive: Some(Wanted { peer, tag, ..wanted }), ..Request::default() };
            let mut table = requests::table();
            self.activate(&mut request, table.new_id());
            table.messages.insert(message, request);
        }
    }

    /// The handle is free for another thread's probe as soon as MPI has run.
    pub(super) fn before_matched(&mut self) {
        let Some(message) = self.arguments.handle_at(b'm', 0) else { return };
        self.matched = requests::table().messages.remove(&message).map(Box::new);
        let wanted = self.matched.as_ref().and_then(|request| request.receive.as_ref());
        self.aim(wanted.map(|wanted| wanted.transfer(Operation::Post)).unwrap_or_default());
    }

    pub(super) fn after_matched(&mut self) {
        let request = self.matched.take().unwrap_or_default();
        match self.arguments.handle_at(b'r', 0) {
            Some(handle) => requests::table().insert(handle, *request),
            None => self.transfers.extend(
                request
                    .receive
                    .map(|wanted| wanted.transfer(Operation::Receive).with_request(request.id)),
            ),
        }
    }
}
