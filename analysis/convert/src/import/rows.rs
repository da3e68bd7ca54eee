//! From the events of an MPI call to its rows.

use laggard_formats::{Event, Pattern};
use laggard_record::{Communication, Operation, RankId, Record, WORLD};
use laggard_steps::Envelope;
use rustc_hash::FxHashSet;

/// A process's part in MPI.
pub struct Rank {
    number: u32,
    ranks: u32,
    /// Whether the trace knows `MPI_Init`.
    has_start: bool,
    joined: FxHashSet<u64>,
}

impl Rank {
    pub fn new(number: u32, ranks: u32, has_start: bool) -> Self {
        Self { number, ranks, has_start, joined: FxHashSet::default() }
    }

    /// A call before the start, such as `MPI_Initialized`, is no part of the job.
    pub fn has_started(&self) -> bool {
        !self.has_start || !self.joined.is_empty()
    }

    pub fn finalize(&self, call: Communication) -> Record {
        let row = Communication { operation: Operation::Finalize, ..call };
        Record::Call(among(row, WORLD, self.ranks), None)
    }

    /// A row for each of a call's events. A communicator is joined when it is first needed.
    pub fn describe(&mut self, call: Communication, events: &[Event], out: &mut Vec<Record>) {
        let before = out.len();
        let collectives = events.iter().filter_map(|event| match *event {
            Event::Collective(_, communicator, size, _) => Some((communicator, size)),
            _ => None,
        });
        let join =
            Communication { operation: Operation::Join, peer: Some(RankId(self.number)), ..call };
        for (communicator, size) in [(WORLD, self.ranks)].into_iter().chain(collectives) {
            if self.joined.insert(communicator) {
                out.push(Record::Call(among(join, communicator, size), None));
            }
        }
        out.extend(events.iter().map(|&event| Record::Call(row(call, event), None)));
        if out.len() == before {
            out.push(Record::Call(call, None));
        }
    }
}

fn among(row: Communication, communicator: u64, size: u32) -> Communication {
    Communication { communicator: Some(communicator), size: Some(size.into()), ..row }
}

fn row(call: Communication, event: Event) -> Communication {
    let on = |operation, request| Communication { operation, request, ..call };
    let message = |row, Envelope { peer, communicator, tag }, bytes: u64| Communication {
        communicator: Some(communicator),
        peer: Some(RankId(peer)),
        tag: Some(tag.into()),
        bytes: Some(bytes).filter(|&bytes| bytes != u64::MAX),
        ..row
    };
    match event {
        Event::Send(to, request, bytes) => message(on(Operation::Send, request), to, bytes),
        Event::Receive(from, request, bytes) => {
            message(on(Operation::Receive, request), from, bytes)
        }
        Event::SendDone(request) => on(Operation::Done, Some(request)),
        Event::Post(request) => on(Operation::Post, Some(request)),
        Event::Cancel(request) => on(Operation::Cancel, Some(request)),
        Event::Collective(pattern, communicator, size, request) => {
            let (operation, root) = match pattern {
                Pattern::Synchronise => (Operation::Synchronise, None),
                Pattern::FromRoot(root) => (Operation::FromRoot, Some(RankId(root))),
                Pattern::ToRoot(root) => (Operation::ToRoot, Some(RankId(root))),
                Pattern::Other => (Operation::Collective, None),
            };
            among(Communication { peer: root, ..on(operation, request) }, communicator, size)
        }
        _ => call,
    }
}
