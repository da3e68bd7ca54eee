//! Messages match receives in the order in which those were posted, not completed.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Envelope;

/// Receives that may wait for an earlier posting to show its channel. Past this, that posting is
/// taken to be on another, as a listener that lasts the whole run is.
const MAX_HELD: usize = 4096;

/// A receive whose channel is known.
pub(crate) enum Received {
    /// With the number of the event that completed it.
    By(Envelope, u64),
    /// With their count.
    Lost(Envelope, u64),
}

/// One rank's receives that are not matched yet.
#[derive(Default)]
pub(crate) struct Receives {
    /// Receives that may have been paired with the wrong send.
    pub misordered: u64,
    postings: u64,
    /// By request.
    posted: FxHashMap<u64, u64>,
    /// By posting: `None` until it is completed.
    held: BTreeMap<u64, Option<Received>>,
    has_given_up: bool,
    /// The envelopes received since a posting was given up on.
    overtakers: FxHashSet<Envelope>,
}

impl Receives {
    pub fn post(&mut self, request: u64) {
        self.cancel(request);
        self.postings += 1;
        self.held.insert(self.postings, None);
        self.posted.insert(request, self.postings);
    }

    pub fn cancel(&mut self, request: u64) {
        if let Some(posting) = self.posted.remove(&request) {
            self.held.remove(&posting);
        }
    }

    pub fn complete(&mut self, received: Received, request: Option<u64>) {
        let (Received::By(envelope, _) | Received::Lost(envelope, _)) = received;
        let posting = request.and_then(|request| self.posted.remove(&request));
        self.postings += 1;
        let was_held = self.held.insert(posting.unwrap_or(self.postings), Some(received)).is_some();
        if posting.is_some() && !was_held {
            let overtaken =
                self.overtakers.len() >= MAX_HELD || self.overtakers.contains(&envelope);
            self.misordered += u64::from(overtaken);
        }
    }

    /// The next receive that no earlier posting holds up. With `must`, none does.
    pub fn pop(&mut self, must: bool) -> Option<Received> {
        loop {
            let must = must || self.held.len() > MAX_HELD;
            let first = self.held.first_entry().filter(|first| must || first.get().is_some())?;
            let Some(received) = first.remove() else {
                self.has_given_up = true;
                continue;
            };
            if self.has_given_up && self.overtakers.len() < MAX_HELD {
                let (Received::By(envelope, _) | Received::Lost(envelope, _)) = received;
                self.overtakers.insert(envelope);
            }
            return Some(received);
        }
    }
}
