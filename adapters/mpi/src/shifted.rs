//! Channels on which ends can no longer be counted off against each other.
//!
//! A receive that is freed with a wildcard still open takes a message from a channel that nobody
//! learns. A cancelled send has been recorded, and never arrives. Later ends on the channels that
//! either may have touched are left out, so that they are unmatched and not matched wrongly.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use laggard_record::{Operation, Transfer};

use crate::probe;

/// Past this many, every channel in that direction is taken to be shifted.
const MAX_PATTERNS: usize = 64;

static HAS_ANY: AtomicBool = AtomicBool::new(false);
/// Sends and receives, in which no peer or no tag stands for all.
static PATTERNS: Mutex<[Vec<Transfer>; 2]> = Mutex::new([Vec::new(), Vec::new()]);

fn is_send(end: Transfer) -> bool {
    end.operation() == Operation::Send
}

/// Notes a send that was cancelled, or a receive whose channel will stay unknown.
#[cold]
pub fn add(end: Transfer) {
    probe::warn(match is_send(end) {
        true => {
            "a send was cancelled, so it may be paired with the next receive on its channel, and later messages there are unmatched"
        }
        false => {
            "a receive was freed before its outcome was known, so later messages that it could have matched are unmatched"
        }
    });
    insert(end);
}

/// Notes a receive that may have completed unseen.
pub fn add_unidentified(receive: Transfer) {
    probe::warn(
        "requests were taken out of a long array while MPI_Waitany or MPI_Testany drained it, so later messages that they could have matched are unmatched",
    );
    insert(receive);
}

/// Notes the receive of an exchange whose status says nothing.
#[cold]
pub fn add_unresolved(receive: Transfer) {
    probe::warn(
        "this MPI does not say which message an MPI_Isendrecv with a wildcard received, so that and later ones that it could have matched are unmatched",
    );
    insert(receive);
}

fn insert(end: Transfer) {
    let mut all = PATTERNS.lock().unwrap_or_else(PoisonError::into_inner);
    let patterns = &mut all[usize::from(is_send(end))];
    if !covers(patterns, end) {
        patterns.push(end);
    }
    HAS_ANY.store(true, Relaxed);
}

/// Whether an end's channel is shifted.
#[inline(always)]
pub fn is_shifted(&Transfer([first, second, _]): &Transfer) -> bool {
    // It takes two words, so that the usual path keeps the transfer in registers.
    #[cold]
    #[inline(never)]
    fn look_up(first: u64, second: u64) -> bool {
        let end = Transfer([first, second, 0]);
        let all = PATTERNS.lock().unwrap_or_else(PoisonError::into_inner);
        covers(&all[usize::from(is_send(end))], end)
    }
    HAS_ANY.load(Relaxed) && look_up(first, second)
}

fn covers(patterns: &[Transfer], end: Transfer) -> bool {
    let end = end.row();
    patterns.len() > MAX_PATTERNS
        || patterns.iter().map(|pattern| pattern.row()).any(|pattern| {
            pattern.communicator == end.communicator
                && (pattern.peer.is_none() || pattern.peer == end.peer)
                && (pattern.tag.is_none() || pattern.tag == end.tag)
        })
}
