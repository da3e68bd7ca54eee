//! Sums every slight excess that was recorded, by origin.

mod judge;

use std::collections::BTreeMap;
use std::sync::Arc;

use laggard_origins::Where;
use laggard_record::{Causes, Context, ContextId, Kind};
use laggard_run::labels::Place;
use laggard_run::load::Summaries;

use crate::across::Summary;
use crate::add;
use crate::catalogue::Catalogue;
use crate::model::Worst;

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
    is_thinned: bool,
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

impl Key {
    /// Who was late at which site.
    fn who(&self) -> (&SiteKey, u32, Option<u32>, u32) {
        (&self.site, self.rank, self.outer_thread, self.thread)
    }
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
    /// For a thread or a task, whose that is.
    worst_process: Option<String>,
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
    pub process: &'a str,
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
            add(&mut site.slices, barrier.slices.saturating_add(barrier.skipped.unwrap_or(0)));
            site.is_thinned |= barrier.skipped.is_some();
            add(&mut site.usual_ns, barrier.usual_ns);
            add_counts(&mut site.delay_counts, &barrier.delay_counts);
        }
        for row in task_sites {
            let Some(site @ SiteKey::Task(..)) = source.site(row.context) else { continue };
            let site = self.sites.entry(site).or_default();
            add(&mut site.slices, row.executions);
            site.is_thinned |= summaries.is_thinned(row.graph);
            add(&mut site.late, row.late);
            add(&mut site.usual_ns, row.usual_ns);
        }
        for row in origins.iter().filter(|row| row.context != ContextId::ROOT) {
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
                let own_at_ns = row.worst_start_ns.saturating_sub(source.start_ns);
                let (step, attributes) = (Some(row.worst_step), row.worst_attributes.clone());
                sum.worst = Worst { delay_ns: row.worst_ns, at_ns: 0, own_at_ns, step, attributes };
                sum.worst_process = Some(source.process.to_owned());
            }
        }
    }

    /// Adds what the ranks of a job made one another wait. `start_ns` is when it began, in the run.
    /// Call it after [`add`](Self::add).
    pub fn add_job(&mut self, summary: &Summary, start_ns: u64, catalogue: &Catalogue) {
        let Summary { job, origins, site_delay_counts, duration_ns, is_imported, .. } = summary;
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
                Where::Thread(late) => {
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
            site.is_thinned |= job.covered_ns.is_some();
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
                    let own_at_ns = found.worst_start as u64;
                    let at_ns = start_ns.saturating_add(own_at_ns);
                    (sum.worst, sum.usual_ns) = (
                        Worst { delay_ns: found.worst_ns, at_ns, own_at_ns, ..Worst::default() },
                        found.usual_ns as u64,
                    );
                }
            }
        }
    }
}
