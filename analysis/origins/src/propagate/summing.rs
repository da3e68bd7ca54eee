//! What the timelines have to say in the outcome.

use laggard_blame::thresholds::{LEAST_USUAL, SLIGHT_PART};

use super::timeline::{Executions, Timeline};
use super::{Propagation, Rank};
use crate::{Key, Origin, PathShare, RankTimes, Waiting, total};

impl Propagation {
    /// That of its own ranks.
    pub fn waiting(&self) -> Waiting {
        self.waiting
    }

    /// In order of rank. `None` for one that made no call.
    pub fn times(&self) -> impl Iterator<Item = Option<RankTimes>> {
        self.ranks.iter().map(|Rank { timelines, .. }| {
            let listening_ns = timelines.iter().map(|it| it.listening_ns).max()?;
            Some(RankTimes { listening_ns, ..timelines[0].standing.times })
        })
    }

    /// How many stretches each rank has had.
    pub fn stretches(&self) -> impl Iterator<Item = u64> {
        self.ranks.iter().map(|rank| {
            total(rank.timelines.iter().flat_map(|it| &it.executions).map(|it| it.count))
        })
    }

    /// When its ranks would end if MPI itself took no time.
    pub fn ideal_ns(&self) -> u64 {
        self.ranks
            .iter()
            .filter_map(|rank| Some(rank.timelines.first()?.standing.ideal_ns))
            .max()
            .unwrap_or(0)
    }

    /// The path that ends last, and when its last stretch does.
    pub fn critical_path(&self) -> Option<(Option<i64>, Vec<PathShare>)> {
        let end = |timeline: &Timeline| timeline.history.recent().last().map(|past| past.end);
        let last = self.ranks.iter().flat_map(|rank| &rank.timelines).max_by_key(|it| end(it))?;
        Some((end(last), last.standing.path.clone().shares(last.id.rank)))
    }

    /// A call in a loop over neighbours follows the computation only the first time round.
    pub fn executions(&self, key: &Key, origin: &Origin) -> u64 {
        let is_its = |it: &&Timeline| {
            it.history.recent().last().is_none_or(|last| last.thread == key.thread)
        };
        let timelines = self.ranks[self.blocks.place(key.rank)].timelines.iter().filter(is_its);
        let at_site = timelines.flat_map(|it| &it.executions).filter(|it| it.site == key.site);
        // A rare delay may come with a rare long stretch in all ranks, which is not the usual one.
        let main_ns = at_site.clone().max_by_key(|it| it.total_ns).map_or(0, Executions::mean_ns);
        let least_ns = SLIGHT_PART.of(main_ns.min(LEAST_USUAL.ns().max(origin.usual_ns as u64)));
        (at_site.filter(|it| it.mean_ns() >= least_ns))
            .map(|it| it.count.saturating_sub(it.unjudged))
            .sum()
    }
}
