//! What the time of a stretch went into, and so where and why it was longer than a peer's.

use std::sync::Arc;

use laggard_blame::Spent;
use laggard_record::Causes;
use serde::{Deserialize, Serialize};

use crate::{LateThread, Part, Where, total};

/// A stretch's time, without any inside MPI or Laggard.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Work {
    pub ns: u64,
    /// Its larger parts, which few short stretches have.
    parts: Option<Arc<[(Part, u64)]>>,
    /// The region that holds what no other does.
    around: Option<u32>,
}

/// The known parts of an excess.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Why {
    pub spent: Spent,
    /// The file that took longest.
    pub file: Option<u32>,
}

impl Work {
    /// `outside_ns` still has Laggard's own time in it.
    #[inline]
    pub fn new(outside_ns: u64, parts: &[(Part, u64)], around: Option<u32>) -> Self {
        if parts.is_empty() {
            return Self { ns: outside_ns, parts: None, around };
        }
        let work = Self { ns: 0, parts: Some(parts.into()), around };
        Self { ns: outside_ns.saturating_sub(work.tool_ns()), ..work }
    }

    fn parts(&self) -> impl Iterator<Item = (Part, u64)> {
        self.parts.iter().flat_map(|parts| parts.iter().copied())
    }

    fn time_in(&self, is_wanted: impl Fn(Part) -> bool) -> u64 {
        total(self.parts().filter(|(part, _)| is_wanted(*part)).map(|(_, ns)| ns))
    }

    pub fn tool_ns(&self) -> u64 {
        self.time_in(|part| part == Part::Tool)
    }

    fn spent(&self) -> Spent {
        let causes =
            Causes::new(std::array::from_fn(|at| self.time_in(|it| it == Part::Cause(at))));
        let io_ns = self.time_in(|part| matches!(part, Part::Io(_)));
        Spent { work_ns: self.ns, lock_ns: 0, io_ns, causes }
    }

    fn time_in_region(&self, region: Option<u32>) -> u64 {
        let own_ns = self.time_in(|part| Some(part) == region.map(Part::Region));
        let rest_ns = self.ns.saturating_sub(self.time_in(|part| matches!(part, Part::Region(_))));
        own_ns.saturating_add(if region == self.around { rest_ns } else { 0 })
    }

    /// How much longer it was in some parts than a peer's.
    fn beyond(&self, peer: &Self, is_wanted: impl Fn(Part) -> bool) -> u64 {
        self.time_in(&is_wanted).saturating_sub(peer.time_in(&is_wanted))
    }

    /// Why it was `excess_ns` longer than a peer's, if anything is known of that.
    pub fn why_beyond(&self, peer: &Self, excess_ns: u64) -> Option<Box<Why>> {
        self.parts.as_ref()?;
        let file = self.parts().find_map(|(part, _)| match part {
            Part::Io(file) => file,
            _ => None,
        });
        Some(Box::new(Why { spent: self.spent().beyond(peer.spent(), excess_ns), file }))
    }

    /// Where it lost `excess_ns` against a peer's.
    pub fn where_beyond(&self, peer: &Self, excess_ns: u64) -> Where {
        if self.parts.is_none() {
            return Where::Own { region: self.around, team: None };
        }
        let half_ns = excess_ns.div_ceil(2);
        // Every rank's team may have a late thread, and not always the same one.
        if self.beyond(peer, |part| matches!(part, Part::Thread(_))) >= half_ns
            && let Some((_, thread)) = self.grew_most(peer, Part::thread)
        {
            return Where::Thread(thread);
        }
        let regions = self.parts().filter_map(|(part, _)| part.region()).map(Some);
        let growth =
            |&it: &Option<u32>| self.time_in_region(it).saturating_sub(peer.time_in_region(it));
        let region = regions.chain([self.around]).max_by_key(growth).flatten();
        let team = self.grew_most(peer, Part::team).filter(|(lost_ns, _)| *lost_ns >= half_ns);
        Where::Own { region, team: team.map(|(_, team)| team) }
    }

    /// Of the parts of one sort, the largest growth against a peer's, and its part.
    fn grew_most<Id: Ord>(&self, peer: &Self, sort: fn(Part) -> Option<Id>) -> Option<(u64, Id)> {
        let growth = |(part, _)| Some((sort(part)?, self.beyond(peer, |other| other == part)));
        self.parts().filter_map(growth).map(|(id, ns)| (ns, id)).max()
    }
}

impl Part {
    fn region(self) -> Option<u32> {
        if let Self::Region(region) = self { Some(region) } else { None }
    }

    fn team(self) -> Option<u32> {
        if let Self::Team(team) = self { Some(team) } else { None }
    }

    fn thread(self) -> Option<LateThread> {
        if let Self::Thread(thread) = self { Some(thread) } else { None }
    }
}
