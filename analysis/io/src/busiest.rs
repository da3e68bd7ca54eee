//! The rank with most of something, where some records are sums over all ranks.

use rustc_hash::FxHashMap;

use crate::{Job, Record};

/// Who has most, if that is known, and how much.
#[derive(Clone, Copy, Debug)]
pub struct Busiest {
    pub who: Option<u32>,
    pub amount: f64,
}

impl Busiest {
    /// By rank, with its children. `amounts` gives a record's whole and, if it is shared, the part of
    /// its slowest rank. The rest is spread evenly over the others.
    pub fn rank<'a>(
        job: &Job,
        records: impl Iterator<Item = &'a Record>,
        amounts: impl Fn(&Record) -> (f64, Option<f64>),
    ) -> Self {
        Self::of(job, records.map(|it| (it.rank, it)), amounts)
    }

    /// The same by process, whose times do not add to its parent's.
    pub fn process<'a>(
        job: &Job,
        records: impl Iterator<Item = &'a Record>,
        amounts: impl Fn(&Record) -> (f64, Option<f64>),
    ) -> Self {
        Self::of(job, records.map(|it| (it.rank.map(|_| it.process), it)), amounts)
    }

    fn of<'a>(
        job: &Job,
        records: impl Iterator<Item = (Option<u32>, &'a Record)>,
        amounts: impl Fn(&Record) -> (f64, Option<f64>),
    ) -> Self {
        let (mut each, mut even) = (FxHashMap::<u32, f64>::default(), 0.0);
        let ranks = f64::from(job.nprocs);
        for (owner, record) in records {
            let (whole, known) = amounts(record);
            match (owner, record.slowest.zip(known)) {
                (Some(owner), _) => *each.entry(owner).or_default() += whole,
                (None, None) => even += whole / ranks,
                (None, Some((slowest, known))) => {
                    let known = known.min(whole);
                    let others = (whole - known) / (ranks - 1.0).max(1.0);
                    even += others;
                    *each.entry(slowest.rank).or_default() += known - others;
                }
            }
        }
        let most = each.iter().max_by(|a, b| a.1.total_cmp(b.1).then(b.0.cmp(a.0)));
        // If the slowest had less than the others, the busiest is one of those.
        let most = most.filter(|(_, own)| **own >= 0.0);
        Self { who: most.map(|(who, _)| *who), amount: even + most.map_or(0.0, |(_, own)| *own) }
    }
}
