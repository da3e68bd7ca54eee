//! From the ledger and the timelines to the outcome.

use laggard_blame::thresholds::SLIGHT_PART;

use super::Propagation;
use super::timeline::{Executions, Timeline};
use crate::{Efficiency, Key, Origin, Outcome, RankTimes};

impl Propagation {
    /// Without the counts of messages and collectives.
    pub fn outcome(&self) -> Outcome {
        let counted = |(key, origin): &(Key, Origin)| {
            (*key, Origin { executions: self.executions(key, origin), ..origin.clone() })
        };
        let mut origins: Vec<_> = self.ledger.origins.iter().map(counted).collect();
        origins.sort_unstable_by_key(|(key, _)| *key);
        let sites = self.ledger.sites.iter();
        let mut site_delay_counts: Vec<_> =
            sites.map(|(site, sums)| (*site, sums.delay_counts.clone())).collect();
        site_delay_counts.sort_unstable();

        let mains = || self.ranks.iter().map(|rank| Some(&rank.timelines.first()?.standing));
        let ideal_ns = mains().flatten().map(|it| it.ideal_ns).max().unwrap_or(0);
        let timelines = self.ranks.iter().flat_map(|rank| &rank.timelines);
        let last = timelines.max_by_key(|timeline| timeline.history.back().map(|past| past.end));
        let shares = |last: &Timeline| last.standing.path.clone().shares(last.id.rank);
        Outcome {
            origins,
            site_delay_counts,
            waiting: self.ledger.waiting,
            ranks: mains().map(|main| main.map_or(RankTimes::default(), |it| it.times)).collect(),
            ideal_ns,
            efficiency: Efficiency::of(mains().flatten().map(|it| &it.times), ideal_ns),
            critical_path: last.map(shares).unwrap_or_default(),
            ..Outcome::default()
        }
    }

    /// A call in a loop over neighbours follows the computation only the first time round.
    fn executions(&self, key: &Key, origin: &Origin) -> u64 {
        let is_its =
            |it: &&Timeline| it.history.back().is_none_or(|last| last.thread == key.thread);
        let timelines = self.ranks[key.rank as usize].timelines.iter().filter(is_its);
        let at_site = timelines.flat_map(|it| &it.executions).filter(|it| it.site == key.site);
        // A rare delay may come with a rare long stretch in all ranks, which is not the usual one.
        let main_ns = at_site.clone().max_by_key(|it| it.total_ns).map_or(0, Executions::mean_ns);
        let least_ns = SLIGHT_PART.of(main_ns.min(origin.usual_ns as u64));
        (at_site.filter(|it| it.mean_ns() >= least_ns))
            .map(|it| it.count.saturating_sub(it.unjudged))
            .sum()
    }
}
