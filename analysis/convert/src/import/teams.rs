//! Finds the threads that are in one execution of a parallel region.
//!
//! A trace says only which threads form a team. So each counts how often it has been in that team.

use laggard_formats::Membership;
use laggard_record::{ContextId, TeamId};
use rustc_hash::FxHashMap;

/// A team's threads, and how often they had formed it before.
pub type Meeting = (u32, u64);

/// What a team's threads take from the one that forked it.
#[derive(Clone, Copy)]
pub struct Fork {
    pub id: TeamId,
    pub context: ContextId,
    /// The number of enclosing teams of several threads, this one included.
    pub level: u32,
}

/// A team that a thread is in.
pub struct Team {
    pub fork: Fork,
    pub place: Membership,
    /// Of its parallel region, on the thread's stack.
    pub depth: usize,
    /// The barriers that the thread has left, and when it left the last.
    pub barriers: u64,
    pub since_ns: u64,
}

/// A process's teams.
#[derive(Default)]
pub struct Forks {
    count: u64,
    /// With the number of threads that have yet to come.
    open: FxHashMap<Meeting, (Fork, u32)>,
}

impl Forks {
    pub fn has(&self, meeting: Meeting) -> bool {
        self.open.contains_key(&meeting)
    }

    /// The first thread to come makes the fork, with `context` and inside `outer` levels.
    pub fn enter(
        &mut self,
        meeting: Meeting,
        size: u32,
        outer: u32,
        context: impl FnOnce() -> ContextId,
    ) -> Fork {
        let (fork, absent) = self.open.entry(meeting).or_insert_with(|| {
            self.count += 1;
            let id = TeamId::new(self.count).expect("the count has just grown");
            (Fork { id, context: context(), level: outer + u32::from(size > 1) }, size)
        });
        let fork = *fork;
        *absent -= 1;
        if *absent == 0 {
            self.open.remove(&meeting);
        }
        fork
    }
}
