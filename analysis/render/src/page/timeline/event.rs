//! What ranks, threads and tasks have in common: a stretch of computation, and then perhaps a wait.

use std::ops::ControlFlow;

use anyhow::Result;

/// Times are the page's. `id` is unique in a scene, and the same in every scan of it.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub id: u64,
    pub lane: u32,
    /// The call's step, or the slice's.
    pub step: u64,
    pub kind: Kind,
    /// The function or barrier, and the site that ends the longest part of the stretch.
    pub name: u32,
    pub site: u32,
    /// The stretch runs from `start` to `enter`, and the call or barrier from there to `exit`.
    pub start: i64,
    pub enter: i64,
    pub exit: i64,
    /// The stretch, less the time in other MPI calls and waits.
    pub work_ns: u64,
    /// Whether calls within the stretch were dropped, so that its work is unknown.
    pub has_gap: bool,
    /// How long after the first at its step it entered, and left.
    pub lateness_ns: u64,
    pub exit_lateness_ns: u64,
    /// The part of `lateness_ns` that it did not have at `start`.
    pub own_ns: u64,
    /// For a thread or a task: the id of the last partner to come, and how long it waited for that.
    pub awaited: Option<(u64, u64)>,
    /// For a thread or a task: how much longer it worked than its peers, if others waited for that.
    pub delay_ns: u64,
    /// For a thread: the ids of the one with most such delay in its slice, and of the usual one.
    pub latest: Option<u64>,
    pub usual: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Send,
    Receive,
    Collective,
    Barrier,
    Task,
}

/// A phase, a slice, or one execution of a task. Only a task's partners are outside it.
#[derive(Default)]
pub struct Batch {
    pub events: Vec<Event>,
    /// The ids of each message's send and receive.
    pub messages: Vec<(u64, u64)>,
}

pub trait Source {
    /// Passes on every batch, with each lane's events in order, until `take` has enough. It can be called again.
    fn scan(&mut self, take: &mut dyn FnMut(&Batch) -> ControlFlow<()>) -> Result<()>;
}
