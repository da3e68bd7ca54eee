//! Which send goes with which receive, and which calls are one collective.
//!
//! MPI keeps order. So the k-th send on a [`Channel`] goes with its k-th *posted* receive, and each
//! member's k-th collective on a communicator is the same one. Times play no part, and any
//! interleaving of ranks gives the same pairs. An end whose record was lost keeps its place.
//!
//! Each user chooses what the first end leaves for the second:
//!
//! ```
//! use laggard_matching::{Ends, Envelope, Messages, Side};
//!
//! let channel = Envelope { peer: 1, communicator: 0, tag: 7 }.channel(0, Side::Send);
//! let mut messages = Messages::default();
//! messages.meet(channel, Side::Send, || Some("first"));
//! messages.lose(channel, Side::Send, 1, |_| {});
//! messages.meet(channel, Side::Send, || Some("third"));
//!
//! let mut receive = || messages.meet(channel, Side::Receive, || None);
//! assert_eq!(receive(), Some(Ends::Known("first")));
//! assert_eq!(receive(), Some(Ends::Lost(1)));
//! assert_eq!(receive(), Some(Ends::Known("third")));
//! ```
#![forbid(unsafe_code)]

mod collectives;
mod messages;

use serde::{Deserialize, Serialize};

pub use collectives::{Collectives, Lack, Membership};
pub use messages::{Ends, Messages};

/// One end of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    /// The sender's.
    Send,
    /// The receiver's.
    Receive,
}

impl Side {
    /// The opposite end.
    #[inline]
    pub fn other(self) -> Self {
        match self {
            Self::Send => Self::Receive,
            Self::Receive => Self::Send,
        }
    }
}

/// A message, as one of its ends knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    /// The other end's rank in the whole job.
    pub peer: u32,
    /// An id that all members agree on.
    pub communicator: u64,
    /// The tag, with a wildcard resolved.
    pub tag: u32,
}

impl Envelope {
    /// Its channel, given whose end it is.
    #[inline]
    pub fn channel(self, rank: u32, side: Side) -> Channel {
        let Self { peer, communicator, tag } = self;
        let (sender, receiver) = if side == Side::Send { (rank, peer) } else { (peer, rank) };
        Channel { sender, receiver, tag, communicator }
    }
}

/// The messages that cannot overtake one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Channel {
    /// Its rank in the whole job.
    pub sender: u32,
    /// The same.
    pub receiver: u32,
    /// As in the [`Envelope`].
    pub tag: u32,
    /// The same.
    pub communicator: u64,
}

impl Channel {
    /// The rank at one end.
    #[inline]
    pub fn rank(self, side: Side) -> u32 {
        if side == Side::Send { self.sender } else { self.receiver }
    }
}
