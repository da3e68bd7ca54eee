//! The profile, summed by name over threads, processes and parents.

use std::collections::{BTreeMap, BTreeSet};

use hdrhistogram::Histogram;
use laggard_dump::tables::Site;
use laggard_record::{Context, Kind, Launch, Profile};
use laggard_run::labels::{Labels, Place};

use crate::add;
use crate::model::Region;

#[derive(Default)]
struct Sum {
    profile: Profile,
    /// Counts by bucket. Sparse, since there may be tens of thousands of names.
    buckets: BTreeMap<u64, u64>,
    /// For a kernel: where it is launched, and with which policies.
    sites: BTreeSet<Place>,
    policies: BTreeSet<String>,
    /// The time of what is directly inside a kernel, other than its own parts.
    nested_ns: u64,
}

#[derive(Default)]
pub struct Regions {
    sums: BTreeMap<(Kind, Place), Sum>,
}

impl Regions {
    /// Takes one process's profile.
    pub fn add(&mut self, profile: &[Profile], contexts: &[Context], places: &[Place]) {
        let own = own_times(profile, contexts);
        for row in profile {
            let own_ns = own.get(row.context.index()).copied().flatten();
            self.add_row(row, own_ns.unwrap_or(u64::MAX).min(row.total_ns), contexts, places);
        }
    }

    fn add_row(&mut self, row: &Profile, total_ns: u64, contexts: &[Context], places: &[Place]) {
        let at = row.context.index();
        let (Some(context), Some(place)) = (contexts.get(at), places.get(at)) else { return };
        if place.is_part_of_kernel(context.kind) {
            return;
        }
        if let Some(outer) = context.parent.filter(|outer| contexts[outer.index()].is_launch()) {
            add(&mut self.kernel(&places[outer.index()]).nested_ns, total_ns);
        }
        let function = context.mpi_function().map(|name| Place::of_function(name));
        let kind = if function.is_some() { Kind::Mpi } else { context.kind };
        let common = function.or((kind == Kind::Io).then(Place::of_files));
        let place = common.as_ref().unwrap_or(place);
        let is_recursive = is_recursive(context, place, contexts, places);

        let Sum { profile: sum, buckets, .. } = self.sums.entry((kind, place.clone())).or_default();
        sum.min_ns = if sum.count == 0 { row.min_ns } else { sum.min_ns.min(row.min_ns) };
        sum.max_ns = sum.max_ns.max(row.max_ns);
        add(&mut sum.count, row.count);
        sum.skipped = sum.skipped.max(row.skipped);
        // The outer call's time already includes it.
        add(&mut sum.total_ns, if is_recursive { 0 } else { total_ns });
        add(&mut sum.exclusive_ns, if context.is_launch() { total_ns } else { row.exclusive_ns });
        if let Some(iterations) = row.iterations {
            add(sum.iterations.get_or_insert(0), iterations);
        }
        for (&value_ns, &count) in row.bucket_ns.iter().zip(&row.bucket_counts) {
            add(buckets.entry(value_ns).or_default(), count);
        }
    }

    pub fn add_launches(&mut self, launches: Vec<Launch>, sites: &[Site], places: &[Place]) {
        let sites: BTreeMap<_, _> = sites.iter().map(|site| (site.context, site)).collect();
        for Launch { context, policy, .. } in launches {
            let Some(place) = places.get(context.index()).filter(|it| !it.is_call()) else {
                continue;
            };
            let sum = self.kernel(place);
            sum.sites.extend(sites.get(&context).and_then(|site| Place::of_launch(site)));
            sum.policies.extend(policy);
        }
    }

    fn kernel(&mut self, place: &Place) -> &mut Sum {
        self.sums.entry((Kind::Region, place.clone())).or_default()
    }

    /// Largest total first.
    pub fn finish(self, labels: &Labels) -> Vec<Region> {
        let mut histogram = Histogram::<u64>::new(3).expect("three digits are allowed");
        let region = |((kind, place), sum): ((Kind, Place), Sum)| {
            let Sum { profile, buckets, sites, policies, nested_ns } = sum;
            let Profile { count, total_ns, exclusive_ns, min_ns, max_ns, iterations, .. } = profile;
            histogram.reset();
            let recorded = buckets
                .iter()
                .all(|(&value_ns, &count)| histogram.record_n(value_ns, count).is_ok());
            let [p50_ns, p99_ns] = [0.5, 0.99].map(|quantile| {
                (recorded && histogram.len() == count)
                    .then(|| histogram.value_at_quantile(quantile).min(max_ns).max(min_ns))
            });
            let (name, kind) = (labels.name(kind, &place), kind.name());
            Region {
                name,
                kind,
                count,
                estimated: profile.skipped.is_some(),
                total_ns,
                exclusive_ns: exclusive_ns.saturating_sub(nested_ns),
                min_ns,
                p50_ns,
                p99_ns,
                max_ns,
                iterations,
                sites: sites.iter().map(|site| labels.site(site)).collect(),
                policies: policies.into_iter().collect(),
                buckets: buckets.into_iter().filter(|_| p50_ns.is_some()).collect(),
            }
        };
        let has_ended = |(_, sum): &(_, Sum)| sum.profile.count > 0;
        let mut regions: Vec<Region> =
            self.sums.into_iter().filter(has_ended).map(region).collect();
        regions.sort_by_key(|region| std::cmp::Reverse(region.total_ns));
        regions
    }
}

/// For each context in a task, its time without that of the other tasks that ran while it waited. With
/// those, recursive tasks would count once for each level.
fn own_times(profile: &[Profile], contexts: &[Context]) -> Vec<Option<u64>> {
    let mut times: Vec<Option<u64>> = Vec::with_capacity(contexts.len());
    for context in contexts {
        let is_inside = context.parent.is_some_and(|parent| times[parent.index()].is_some());
        times.push((is_inside || context.kind == Kind::Task).then_some(0));
    }
    for row in profile {
        times
            .get_mut(row.context.index())
            .into_iter()
            .flatten()
            .for_each(|ns| add(ns, row.exclusive_ns));
    }
    for (at, context) in contexts.iter().enumerate().rev() {
        if let (Some(inner_ns), Some(parent)) = (times[at], context.parent) {
            times[parent.index()].iter_mut().for_each(|ns| add(ns, inner_ns));
        }
    }
    times
}

/// Whether a context at a place lies inside another like it. The lists are its process's.
pub fn is_recursive(
    context: &Context,
    place: &Place,
    contexts: &[Context],
    places: &[Place],
) -> bool {
    let mut above = std::iter::successors(context.parent, |it| contexts[it.index()].parent);
    above.any(|it| contexts[it.index()].kind == context.kind && places[it.index()] == *place)
}
