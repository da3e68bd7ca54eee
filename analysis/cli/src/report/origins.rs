//! From every slight excess that was recorded to the origins worth naming.

use std::collections::BTreeMap;
use std::sync::Arc;

use laggard_origins::Where;
use laggard_record::{Causes, Context, ContextId, Kind};

use super::add;
use super::causes::Split;
use super::labels::{Labels, Place};
use super::load::Summaries;
use super::locality::{Scope, Slowdowns};
use super::model::{Level, Origin, Pattern, Worst};
use super::notable::smallest_notable;
use crate::across::Summary;

const MS: u64 = 1_000_000;
/// Being late in this share of executions is lasting imbalance.
const LASTING: f64 = 0.75;
const FEWEST_FOR_PATTERN: u64 = 3;

/// What ends a stretch.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum SiteKey {
    /// In one rank: a barrier, and the parallel region in which it was reached, as many may share one.
    Barrier(u32, Place, Place),
    /// In one rank: where a task is created, and its parallel region, unless it was declared.
    Task(u32, Place, Option<Place>),
    /// In all ranks: an MPI function, and where it is called.
    Call(Arc<str>, Place),
}

#[derive(Default)]
struct SiteSum {
    slices: u64,
    /// For a task, the executions that `usual_ns` is summed over.
    late: u64,
    usual_ns: u64,
    delay_counts: Vec<u64>,
    wait_ns: u64,
    cost_ns: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    site: SiteKey,
    rank: u32,
    /// For a call, the parallel region in which the stretch lost most of its delay.
    team: Option<Place>,
    outer_thread: Option<u32>,
    thread: u32,
    region: Option<Place>,
}

#[derive(Default)]
struct Sum {
    delay_ns: u64,
    tool_ns: u64,
    lock_ns: u64,
    io_ns: u64,
    file: Option<Place>,
    causes: Causes,
    holder: Option<Place>,
    wait_ns: u64,
    rank_wait_ns: u64,
    /// For a call: the times that this rank made it, and what a peer took before it.
    executions: u64,
    usual_ns: u64,
    cost_ns: u64,
    delay_counts: Vec<u64>,
    delay_sums_ns: Vec<u64>,
    worst: Worst,
    /// Delay by worksharing construct.
    constructs: BTreeMap<(Kind, Place), u64>,
}

impl Sum {
    fn add_io(&mut self, io_ns: u64, file: Option<Place>) {
        if io_ns > self.io_ns || self.file.is_none() {
            self.file = file.or(self.file.take());
        }
        add(&mut self.io_ns, io_ns);
    }

    /// The one that holds most of the delay.
    fn construct(&self) -> Option<&(Kind, Place)> {
        self.constructs.iter().find(|(_, ns)| **ns > self.delay_ns / 2).map(|(at, _)| at)
    }
}

/// The smallest place that is known to hold most of an origin's delay.
fn scope(key: &Key, sum: &Sum) -> Scope {
    let team = match &key.site {
        SiteKey::Barrier(_, _, team) => Some(team),
        SiteKey::Task(_, _, team) => team.as_ref(),
        SiteKey::Call(..) => key.team.as_ref(),
    };
    let team = team.map(|team| (Kind::Parallel, team.clone()));
    sum.construct().cloned().or(team).or(key.region.clone().map(|region| (Kind::Region, region)))
}

#[derive(Default)]
pub struct Origins {
    sites: BTreeMap<SiteKey, SiteSum>,
    sums: BTreeMap<Key, Sum>,
    /// The run time of each rank's processes.
    durations_ns: BTreeMap<u32, u64>,
    /// The run time of all jobs.
    jobs_ns: u64,
    /// Another tool's trace may be simulated, so that no delay is too short to matter.
    is_imported: bool,
}

/// One process, as far as origins need it.
pub struct Source<'a> {
    pub rank: u32,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub contexts: &'a [Context],
    pub places: &'a [Place],
}

impl Source<'_> {
    fn site(&self, end: ContextId) -> Option<SiteKey> {
        let mut path = std::iter::successors(self.contexts.get(end.index()), |context| {
            self.contexts.get(context.parent?.index())
        });
        let team = path.find(|context| context.kind == Kind::Parallel);
        let team = team.map(|team| self.places[team.context.index()].clone());
        let place = self.places.get(end.index())?.clone();
        Some(match self.contexts[end.index()].kind {
            Kind::Task => SiteKey::Task(self.rank, place, team),
            _ => SiteKey::Barrier(self.rank, place.clone(), team.unwrap_or(place)),
        })
    }
}

fn add_counts(sums: &mut Vec<u64>, more: &[u64]) {
    let more = &more[..more.len().min(64)];
    sums.resize(sums.len().max(more.len()), 0);
    sums.iter_mut().zip(more).for_each(|(sum, &more)| add(sum, more));
}

impl Origins {
    pub fn add(&mut self, source: &Source, summaries: &Summaries) {
        let Summaries { barriers, origins, task_sites, .. } = summaries;
        let place = |context: ContextId| source.places.get(context.index()).cloned();
        if !barriers.is_empty() || !task_sites.is_empty() {
            add(self.durations_ns.entry(source.rank).or_default(), source.duration_ns);
        }
        for barrier in barriers {
            let Some(site) = source.site(barrier.context) else { continue };
            let site = self.sites.entry(site).or_default();
            add(&mut site.slices, barrier.slices);
            add(&mut site.usual_ns, barrier.usual_ns);
            add_counts(&mut site.delay_counts, &barrier.delay_counts);
        }
        for row in task_sites {
            let Some(site @ SiteKey::Task(..)) = source.site(row.context) else { continue };
            let site = self.sites.entry(site).or_default();
            add(&mut site.slices, row.executions);
            add(&mut site.late, row.late);
            add(&mut site.usual_ns, row.usual_ns);
        }
        for row in origins {
            let Some(site) = source.site(row.context) else { continue };
            let site_sum = self.sites.entry(site.clone()).or_default();
            add(&mut site_sum.wait_ns, row.wait_ns);
            add(&mut site_sum.cost_ns, row.cost_ns);
            if let SiteKey::Task(..) = site {
                add_counts(&mut site_sum.delay_counts, &row.delay_counts);
            }
            let key = Key {
                site,
                rank: source.rank,
                team: None,
                outer_thread: row.outer_thread,
                thread: row.thread,
                region: row.region.and_then(place),
            };
            let sum = self.sums.entry(key).or_default();
            add(&mut sum.delay_ns, row.delay_ns);
            add(&mut sum.tool_ns, row.tool_ns.unwrap_or(0));
            add(&mut sum.lock_ns, row.lock_ns);
            sum.add_io(row.io_ns.unwrap_or(0), row.file.and_then(place));
            sum.causes.add(row.causes());
            if row.lock_ns >= sum.lock_ns / 2 {
                sum.holder = row.holder.and_then(place).or(sum.holder.take());
            }
            add(&mut sum.wait_ns, row.wait_ns);
            add(&mut sum.cost_ns, row.cost_ns);
            add_counts(&mut sum.delay_counts, &row.delay_counts);
            add_counts(&mut sum.delay_sums_ns, &row.delay_sums_ns);
            if let Some((context, place)) =
                row.workshare.and_then(|id| source.contexts.get(id.index()).zip(place(id)))
                && !place.is_part_of_kernel(context.kind)
            {
                add(sum.constructs.entry((context.kind, place)).or_default(), row.delay_ns);
            }
            if row.worst_ns > sum.worst.delay_ns {
                let (at_ns, attributes) = (
                    row.worst_start_ns.saturating_sub(source.start_ns),
                    row.worst_attributes.clone(),
                );
                sum.worst =
                    Worst { delay_ns: row.worst_ns, at_ns, step: Some(row.worst_step), attributes };
            }
        }
    }

    /// Adds what the ranks of a job made one another wait. Call it after [`add`](Self::add).
    pub fn add_job(
        &mut self,
        Summary {
            job, origins, site_delay_counts, catalogue, start, duration_ns, is_imported, ..
        }: &Summary,
    ) {
        add(&mut self.jobs_ns, *duration_ns);
        self.is_imported |= is_imported;
        let place = |id| catalogue.places.get(id).clone();
        let call = |site| {
            let (function, at, _) = catalogue.sites.get(site);
            SiteKey::Call(function.clone(), place(*at))
        };
        for (site, counts) in site_delay_counts {
            add_counts(&mut self.sites.entry(call(*site)).or_default().delay_counts, counts);
        }
        for (&laggard_origins::Key { rank, thread, site, within }, found) in
            origins.iter().map(|(key, found)| (key, found))
        {
            let key = match within {
                Where::Tool => continue,
                Where::Thread(id) => {
                    let late = catalogue.threads.get(id);
                    let (end, team) = (place(late.barrier), place(late.team));
                    let in_team = Some(team.clone()).filter(|_| late.team != late.barrier);
                    let site = Some(SiteKey::Task(rank, end.clone(), in_team))
                        .filter(|task| self.sites.contains_key(task))
                        .unwrap_or(SiteKey::Barrier(rank, end, team));
                    Key {
                        site,
                        rank,
                        team: None,
                        outer_thread: late.outer_thread,
                        thread: late.thread,
                        region: late.region.map(place),
                    }
                }
                Where::Own { region, team } => {
                    let site = call(site);
                    Key {
                        site,
                        rank,
                        team: team.map(place),
                        outer_thread: None,
                        thread,
                        region: region.map(place),
                    }
                }
            };
            let (site, sum) = (
                self.sites.entry(key.site.clone()).or_default(),
                self.sums.entry(key).or_default(),
            );
            add(&mut site.wait_ns, found.wait_ns);
            add(&mut sum.wait_ns, found.wait_ns);
            add(&mut sum.rank_wait_ns, found.wait_ns);
            // A thread's delay, and what balance would save, are known from its own team.
            if let Where::Own { .. } = within {
                add(&mut site.cost_ns, found.wait_ns / u64::from(job.ranks));
                add(&mut sum.cost_ns, found.wait_ns / u64::from(job.ranks));
                add(&mut sum.delay_ns, found.delay_ns);
                add(&mut sum.tool_ns, found.tool_ns);
                sum.add_io(found.io_ns, found.file.map(place));
                sum.causes.add(found.causes);
                add(&mut sum.executions, found.executions);

                add_counts(&mut sum.delay_counts, &found.delay_counts);
                add_counts(&mut sum.delay_sums_ns, &found.delay_sums_ns);
                if found.worst_ns > sum.worst.delay_ns {
                    let at_ns = found.worst_start.saturating_sub(*start).max(0) as u64;
                    (sum.worst, sum.usual_ns) = (
                        Worst { delay_ns: found.worst_ns, at_ns, ..Worst::default() },
                        found.usual_ns as u64,
                    );
                }
            }
        }
    }

    /// Most waiting first. Unless `all`, those that noise could explain are left out.
    pub fn finish(self, labels: &Labels, slowdowns: &Slowdowns, all: bool) -> Vec<Origin> {
        let mut most_ns: BTreeMap<&SiteKey, u64> = BTreeMap::new();
        for (key, sum) in &self.sums {
            let most_ns = most_ns.entry(&key.site).or_default();
            *most_ns = sum.wait_ns.max(*most_ns);
        }
        let (mut origins, mut scopes) = (Vec::new(), Vec::new());
        for (key, sum) in &self.sums {
            let site = &self.sites[&key.site];
            let run_ns = match key.site {
                SiteKey::Call(..) => self.jobs_ns,
                _ => self.durations_ns.get(&key.rank).copied().unwrap_or(0),
            };
            let (run_ns, unit_ns) = (run_ns.max(1) as f64, if self.is_imported { 0 } else { MS });
            let origin = describe(key, sum, site, run_ns, labels);
            if all || stands_out(&origin, site, run_ns, most_ns[&key.site], unit_ns) {
                origins.push(origin);
                scopes.push(scope(key, sum));
            }
        }
        slowdowns.explain(&mut origins, &scopes);
        origins.sort_by_key(|origin| std::cmp::Reverse(origin.wait_ns));
        origins
    }
}

fn describe(key: &Key, sum: &Sum, site: &SiteSum, run_ns: f64, labels: &Labels) -> Origin {
    let (level, place, team, call, executions, usual_ns) = match &key.site {
        SiteKey::Barrier(_, place, team) => (
            Level::Thread,
            place,
            Some(team),
            None,
            site.slices,
            site.usual_ns / site.slices.max(1),
        ),
        SiteKey::Task(_, place, team) => {
            (Level::Task, place, team.as_ref(), None, site.slices, site.usual_ns / site.late.max(1))
        }
        SiteKey::Call(call, place) => (
            Level::Rank,
            place,
            key.team.as_ref(),
            Some(call.to_string()),
            sum.executions,
            sum.usual_ns,
        ),
    };
    let smallest = smallest_notable(&sum.delay_sums_ns, usual_ns);
    let notable =
        |counts: &[u64]| counts.iter().skip(smallest).fold(0, |sum: u64, &n| sum.saturating_add(n));
    let count = notable(&sum.delay_counts);
    let executions = executions.max(count);
    let is_usual = |count: u64| count as f64 >= LASTING * executions as f64;
    let pattern = match () {
        _ if executions < FEWEST_FOR_PATTERN => Pattern::Unknown,
        _ if is_usual(count) => Pattern::Lasting,
        // Which thread runs a task is chance.
        _ if is_usual(notable(&site.delay_counts)) && level == Level::Task => Pattern::Lasting,
        _ if is_usual(notable(&site.delay_counts)) => Pattern::Shifting,
        _ => Pattern::Sporadic,
    };
    // Only the long side of jitter is ever a delay, so over many executions it would add up.
    let slight = smallest.min((usual_ns / 4).checked_ilog2().unwrap_or(0) as usize);
    let jitter_ns =
        sum.delay_sums_ns.iter().take(slight).fold(0, |sum: u64, &ns| sum.saturating_add(ns));
    let delay_ns = sum.delay_ns.saturating_sub(jitter_ns);
    let tool_ns = laggard_stream::scale(sum.tool_ns, delay_ns, sum.delay_ns);
    let causes =
        Split::new(sum.causes, sum.lock_ns, sum.io_ns, sum.delay_ns, delay_ns).with_tool(tool_ns);
    Origin {
        level,
        rank: key.rank,
        thread: key.thread,
        outer_thread: key.outer_thread,
        region: key.region.as_ref().map(|place| labels.site(place)),
        site: labels.site(place),
        parallel: team.map(|team| labels.site(team)),
        call,
        construct: sum.construct().map(|(kind, place)| labels.name(*kind, place)),
        count,
        executions,
        pattern,
        delay_ns: delay_ns.saturating_add(tool_ns),
        typical_ns: notable(&sum.delay_sums_ns) / count.max(1),
        usual_ns,
        wait_ns: sum.wait_ns,
        rank_wait_ns: sum.rank_wait_ns,
        cost_ns: sum.cost_ns,
        cost_share: sum.cost_ns as f64 / run_ns,
        cause: causes.largest(),
        causes,
        holder: sum.holder.as_ref().map(|place| labels.site(place)),
        file: sum.file.as_ref().map(|place| place.text().to_owned()),
        worst: sum.worst.clone(),
    }
}

/// Some thread is always last. An origin is named if its site lost time that matters, its delays
/// are more than jitter, and it is not a bystander to another thread's.
fn stands_out(origin: &Origin, site: &SiteSum, run_ns: f64, most_ns: u64, unit_ns: u64) -> bool {
    let share = site.cost_ns as f64 / run_ns;
    let site_matters = (share >= 0.01 && site.wait_ns >= 10 * unit_ns)
        || (share >= 0.1 && site.wait_ns >= unit_ns);
    let is_long = origin.worst.delay_ns >= 20 * MS
        && (origin.level == Level::Thread || origin.wait_ns >= 10 * MS);
    let beyond_jitter = origin.typical_ns >= origin.usual_ns / 32;
    beyond_jitter && (is_long || (site_matters && origin.wait_ns >= most_ns / 10))
}
