//! Puts each window through the stages after the first.

use laggard_analysts::{Analyst, Blocks, Broken};
use laggard_matching::Channel;
use serde::{Deserialize, Serialize};

use crate::baseline::Baselines;
use crate::join::Join;
use crate::ledger::Ledger;
use crate::propagate::{Propagated, Propagation};
use crate::sample::Samples;
use crate::{
    Clock, Efficiency, Key, Lateness, Origin, Outcome, PathShare, Unmatched, Wait, Waiting, Window,
    add,
};

/// One analyst's part of the analysis of a job.
pub struct Engine {
    blocks: Blocks,
    join: Join,
    baselines: Baselines,
    propagation: Propagation,
    ledger: Ledger,
    samples: Samples,
}

/// One analyst's part of what an outcome says of the whole job.
#[derive(Serialize, Deserialize)]
struct Totals {
    waiting: Waiting,
    messages: u64,
    collectives: u64,
    unmatched: Unmatched,
    ideal_ns: u64,
    critical_path: Option<(Option<i64>, Vec<PathShare>)>,
    site_delay_counts: Vec<(u32, Vec<u64>)>,
}

impl Engine {
    /// For a job of as many ranks as there are clocks.
    pub fn new(analyst: &Analyst, clocks: Vec<Clock>) -> Self {
        let blocks = analyst.blocks(clocks.len() as u32);
        Self {
            blocks,
            join: Join::new(analyst, blocks),
            baselines: Baselines::default(),
            propagation: Propagation::new(blocks, clocks),
            ledger: Ledger::new(blocks),
            samples: Samples::default(),
        }
    }

    /// Takes the job's next window. Returns the waits of the analyst's calls that ended in it, by rank.
    pub fn add(&mut self, analyst: &Analyst, window: &Window) -> Result<Vec<Wait>, Broken> {
        self.add_by_stages(analyst, window, |_| {})
    }

    /// The same, for a benchmark: it names each stage as that ends.
    pub fn add_by_stages(
        &mut self,
        analyst: &Analyst,
        window: &Window,
        mut has_ended: impl FnMut(&str),
    ) -> Result<Vec<Wait>, Broken> {
        let joined = self.join.link(analyst, window)?;
        has_ended("join");
        let usual = self.baselines.compare(analyst, self.blocks, window, &joined.ranks)?;
        has_ended("baseline");
        let Propagated { waits, charges } =
            self.propagation.run(analyst, window, joined, usual, &self.join.first_polls)?;
        has_ended("propagate");
        self.ledger.book(analyst, charges, window.start)?;
        has_ended("ledger");
        if let Some(edge) = window.edge {
            self.samples.reach(analyst, edge, window.until, self.seen(analyst)?)?;
        }
        Ok(waits)
    }

    /// Whether some message or collective has ended before it began, so that the clocks are wrong.
    pub fn runs_backwards(&self) -> bool {
        self.join.runs_backwards
    }

    /// Counts of the messages that were sent to the analyst's ranks and have not been received, in no order.
    pub fn unreceived(&self) -> impl Iterator<Item = (Channel, u64)> {
        self.join.unreceived()
    }

    /// That of each of the analyst's ranks.
    pub fn lateness(&self) -> impl Iterator<Item = Lateness> {
        let ranks = self.ledger.curves.iter().zip(self.propagation.stretches());
        ranks.map(|(curve, stretches)| Lateness { curve: curve.clone(), stretches })
    }

    /// Everything found so far.
    pub fn outcome(&self, analyst: &Analyst) -> Result<Outcome, Broken> {
        self.samples.estimate(analyst, self.seen(analyst)?)
    }

    fn seen(&self, analyst: &Analyst) -> Result<Outcome, Broken> {
        let Self { join, propagation, ledger, .. } = self;
        let counted = |(key, origin): (Key, &Origin)| {
            (key, Origin { executions: propagation.executions(&key, origin), ..origin.clone() })
        };
        let (origins, ranks) = (ledger.origins().map(counted).collect(), propagation.times());
        let mut all = Outcome {
            origins,
            ranks: ranks.map(Option::unwrap_or_default).collect(),
            ..Outcome::default()
        };
        all.origins.sort_unstable_by_key(|(key, _)| *key);

        let (messages, collectives) = join.whole();
        let own = Totals {
            waiting: propagation.waiting(),
            messages,
            collectives,
            unmatched: join.unmatched(),
            ideal_ns: propagation.ideal_ns(),
            critical_path: propagation.critical_path(),
            site_delay_counts: ledger.site_delay_counts(),
        };
        let mut paths = Vec::new();
        for totals in analyst.share(own)? {
            add(&mut all.messages, totals.messages);
            add(&mut all.collectives, totals.collectives);
            (all.waiting, all.unmatched) =
                (all.waiting.and(totals.waiting), all.unmatched.and(totals.unmatched));
            all.ideal_ns = all.ideal_ns.max(totals.ideal_ns);
            all.site_delay_counts.extend(totals.site_delay_counts);
            paths.extend(totals.critical_path);
        }
        all.critical_path = paths.into_iter().max_by_key(|(end, _)| *end).unwrap_or_default().1;
        all.efficiency = Efficiency::of(analyst, propagation.times().flatten(), all.ideal_ns)?;
        Ok(all)
    }
}
