//! The origins that had to make room for others, summed by place in the code.
//!
//! Origins grow without bound where regions have names like `step 17`. A pooled one loses its region
//! and worksharing construct, and keeps its thread and site.

use std::hash::BuildHasher;

use laggard_record::{Context, ContextId, Kind, Origin};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::debt::OriginKey;

/// The bound on sites for each thread number. Later ones share an origin, whose context is the root.
const MAX_SITES_PER_THREAD: usize = 256;

/// A site, and the outer thread.
type Place = (u64, Option<u32>);

#[derive(Default)]
pub(crate) struct Pool {
    /// For each context, a hash of the constructs and kernels on its path.
    sites: Vec<u64>,
    /// By thread number.
    threads: FxHashMap<u32, FxHashMap<Place, Box<Origin>>>,
}

impl Pool {
    /// Call in order of id.
    pub fn define(&mut self, context: &Context) {
        let Context { parent, kind, name, module, address, .. } = context;
        let around = parent.and_then(|parent| self.sites.get(parent.index()).copied()).unwrap_or(0);
        self.sites.resize(context.context.index(), 0);
        self.sites.push(match (kind, address) {
            (Kind::Root | Kind::Region, None) => around,
            _ => FxBuildHasher.hash_one((around, *kind as u32, name, module, address)),
        });
    }

    /// The totals that stand for an origin which is no longer kept apart.
    pub fn origin(
        &mut self,
        OriginKey { context, outer_thread, thread, .. }: OriginKey,
    ) -> &mut Origin {
        let origins = self.threads.entry(thread).or_default();
        let place = (self.sites.get(context.index()).copied().unwrap_or(0), outer_thread);
        let (place, context) =
            match origins.len() < MAX_SITES_PER_THREAD || origins.contains_key(&place) {
                true => (place, context),
                false => ((0, None), ContextId::ROOT),
            };
        let new = || Origin { context, outer_thread: place.1, thread, ..Origin::default() };
        origins.entry(place).or_insert_with(|| Box::new(new()))
    }

    pub fn add(&mut self, key: OriginKey, origin: Origin) {
        let sum = self.origin(key);
        if origin.lock_ns > sum.lock_ns {
            sum.holder = origin.holder;
        }
        if origin.io_ns > sum.io_ns {
            sum.file = origin.file;
        }
        let both = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        (sum.tool_ns, sum.io_ns) =
            (both(sum.tool_ns, origin.tool_ns), both(sum.io_ns, origin.io_ns));
        sum.delay_ns += origin.delay_ns;
        sum.lock_ns += origin.lock_ns;
        sum.worked_ns += origin.worked_ns;
        sum.preempted_ns += origin.preempted_ns;
        sum.blocked_ns += origin.blocked_ns;
        sum.faults_ns += origin.faults_ns;
        sum.wait_ns += origin.wait_ns;
        sum.cost_ns += origin.cost_ns;
        add_counts(&mut sum.delay_counts, &origin.delay_counts);
        add_counts(&mut sum.delay_sums_ns, &origin.delay_sums_ns);
        if origin.worst_ns > sum.worst_ns {
            (sum.worst_ns, sum.worst_start_ns) = (origin.worst_ns, origin.worst_start_ns);
            (sum.worst_step, sum.worst_attributes) = (origin.worst_step, origin.worst_attributes);
        }
    }

    pub fn origins(&self) -> Vec<&Origin> {
        let mut all: Vec<&Origin> =
            self.threads.values().flat_map(|origins| origins.values()).map(|it| &**it).collect();
        all.sort_unstable_by_key(|it| (it.context, it.outer_thread, it.thread));
        all
    }
}

fn add_counts(sums: &mut Vec<u64>, more: &[u64]) {
    sums.resize(sums.len().max(more.len()), 0);
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}
