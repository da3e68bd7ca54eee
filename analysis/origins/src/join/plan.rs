//! What the host of a collective tells the analysts of its members.

use laggard_record::Operation;
use serde::{Deserialize, Serialize};

use crate::End;

/// Whom a member cannot leave a collective without.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Needs {
    pub all: bool,
    pub root: bool,
    pub is_root: bool,
    /// Whether it blocks and has no root, so that its members may all meet in it.
    pub may_meet: bool,
}

impl Needs {
    /// `is_sole` says that its call does nothing else.
    pub fn of(rank: u32, end: &End, is_sole: bool) -> Self {
        let (is_root, operation) = (end.peer == Some(rank), end.operation);
        let has_root = matches!(operation, Operation::FromRoot | Operation::ToRoot);
        Self {
            all: operation == Operation::Synchronise || (operation == Operation::ToRoot && is_root),
            root: operation == Operation::FromRoot,
            is_root,
            may_meet: is_sole && end.request.is_none() && !has_root,
        }
    }
}

/// A member of a collective.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Seat {
    /// Unique in the job.
    pub collective: u64,
    /// Its place among its own analyst's members.
    pub index: u32,
}

/// Something that members learn of one another as propagation reaches it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Word {
    /// How a rank entered the collective, and the call that completes it if that is another.
    Begun(u32),
    Completing(u32),
    /// The first, with more about the rank, since the others are compared with it.
    Usual(u32),
    /// The time at which all of one analyst's members would have entered if MPI itself took none.
    Ideal,
}

/// Tells the analyst of a seat to pass word of it on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub seat: Seat,
    pub word: Word,
    pub to: u32,
}

/// Gives a call a seat only so that another can hear of its entry.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Witness {
    pub rank: u32,
    pub visit: u32,
    pub seat: Seat,
}

/// How a member leaves.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Plan {
    Meeting(Meeting),
    Apart(Apart),
}

/// For a collective that none left before all had entered.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Meeting {
    pub size: u32,
    /// How many analysts have members.
    pub analysts: u32,
    /// The rank that came last, and the one that all are measured against.
    pub last: u32,
    pub usual: u32,
    /// The others' waiting that this member is charged, and that the last is.
    pub share_ns: u64,
    pub last_share_ns: u64,
    /// The part of that which is this member's waiting.
    pub own_ns: u64,
}

/// For any other.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Apart {
    /// The root, or the last member if it needs all and that came during its call.
    pub needed: Option<Word>,
    /// If it needs all, how many analysts have members.
    pub analysts: u32,
    /// Those that may have held it up.
    pub possible: [Option<Word>; 2],
    /// Whether the record of one that it needs is missing.
    pub is_partial: bool,
}

/// To one step of a member.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub seat: Option<Seat>,
    /// For a call that may end some polling: when the last of the members came that had before it.
    pub last_entry: Option<i64>,
}

/// From one host to one analyst, for one window.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Orders {
    /// In the order of the steps.
    pub answers: Vec<Answer>,
    pub witnesses: Vec<Witness>,
    /// For the calls that end in the window.
    pub plans: Vec<(Seat, Plan)>,
    pub requests: Vec<Request>,
    /// The collectives of which nothing will be asked after it.
    pub done: Vec<u64>,
}
