//! Picks the samples that speak of a finding. Only the processes that it needs are read.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use laggard_blame::scale;
use laggard_blame::thresholds::{PEERS, TELLING_PART};
use laggard_dump::Run;
use laggard_dump::tables::{HOT_SPOTS, HotSpot, SpotFrame};
use laggard_record::{ContextId, TimelineId};
use laggard_run::resolve::Frames;

use super::functions::{Weighed, beside_peers, beyond_peers};
use super::instructions::{Counted, Instructions};
use super::{Evidence, Finding, Function, Late, Loss};
use crate::catalogue::Node;
use crate::causes::Cause;
use crate::ledger::{Account, Times};
use crate::model::{Level, Origin, Report};
use crate::names::Names;

/// So many findings and origins are looked into.
pub(super) const MOST: usize = 12;
/// As in the table's description.
pub(super) const SAMPLE_NS: u64 = 4_000_000;
const SAMPLE_FAULTS: u64 = 256;

pub(crate) struct Samples<'a> {
    pub(super) run: &'a Run,
    names: &'a Names,
    frames: &'a mut Frames,
    known: HashMap<String, HashMap<(u32, u64), Vec<SpotFrame>>>,
    spots: HashMap<String, Vec<HotSpot>>,
}

/// Some of a process's samples.
pub(super) struct Picked<'a> {
    process: &'a str,
    spots: Vec<HotSpot>,
}

/// A late one's samples, and those of so many peers.
#[derive(Default)]
pub(super) struct Sides<'a> {
    pub own: Vec<Picked<'a>>,
    pub others: Vec<Picked<'a>>,
    pub peers: usize,
}

pub(super) fn sum(picked: &[Picked], field: fn(&HotSpot) -> u64) -> u64 {
    picked.iter().flat_map(|it| &it.spots).map(field).fold(0, u64::saturating_add)
}

impl<'a> Samples<'a> {
    pub fn new(run: &'a Run, names: &'a Names, frames: &'a mut Frames) -> Self {
        Self { run, names, frames, known: HashMap::new(), spots: HashMap::new() }
    }

    pub(super) fn name_functions(
        &mut self,
        findings: &mut [Finding],
        report: &Report,
        accounts: &[Account],
    ) -> Result<()> {
        for finding in findings.iter_mut().take(MOST) {
            let of_rank = accounts.iter().filter(|it| Some(it.times.rank) == finding.rank);
            match (&finding.evidence, finding.late(report)) {
                (_, Some(late)) if late.first().has_few_faults => {
                    self.name_late(finding, &late, accounts)?
                }
                _ if finding.kind == Loss::PageFaults => {
                    let worst = of_rank.max_by_key(|it| it.times.sampled.kernel.most_ns);
                    worst.map_or(Ok(()), |account| self.name_faults(finding, account))?;
                }
                (_, Some(late)) => self.name_late(finding, &late, accounts)?,
                (Evidence::Chunks { .. }, _) => {
                    let worst = of_rank.max_by_key(|it| it.times.dispatch_ns());
                    finding.site = worst.and_then(|Account { times, .. }| {
                        let (barrier, _) =
                            times.sampled.dispatch_ns.iter().max_by_key(|(_, ns)| **ns)?;
                        Some(self.label(self.node(&times.process, Some(*barrier))?.team?))
                    });
                }
                (Evidence::Spinning { .. }, _) => {
                    if let Some(Account { times, .. }) = of_rank.max_by_key(|it| it.spun_ns) {
                        let own = [self.pick(&times.process, HotSpot::is_in_team)?];
                        finding.functions = beyond_peers(&self.spinning(&own)?, &[], 0);
                        finding.site = finding.functions.first().and_then(Function::place);
                    }
                }
                (Evidence::Gaps { .. }, _) => {
                    let worst = of_rank.max_by_key(|it| it.ledger.serial_ns);
                    worst.map_or(Ok(()), |account| self.name_serial(finding, account))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn name_late(
        &mut self,
        finding: &mut Finding,
        late: &Late,
        accounts: &[Account],
    ) -> Result<()> {
        let (origin, sides) = (late.first(), self.of_late(late, accounts)?);
        // Samples do not say where a thread slept, or why it was preempted.
        if !matches!(origin.cause, Cause::Work | Cause::RemoteMemory | Cause::Unknown)
            && !origin.has_few_faults
        {
            return Ok(());
        }
        finding.instructions = self.instructions(late, accounts)?;
        // Late tasks that are little longer than their peers have samples, but those cannot be told apart.
        let has_samples = |side| sum(side, |it| it.samples) > 0;
        if origin.level == Level::Task && !has_samples(&sides.own) && has_samples(&sides.others) {
            return Ok(());
        }
        let usual_ns = sum(&sides.others, |it| it.running_ns) / sides.peers.max(1) as u64;
        // Whichever thread runs a late task has its samples.
        let delay_ns = match origin.level {
            Level::Task => late.in_first_rank(|it| it.delay_ns),
            _ => origin.delay_ns,
        };
        if TELLING_PART.of(sum(&sides.own, |it| it.running_ns).saturating_sub(usual_ns)) > delay_ns
        {
            return Ok(());
        }
        self.name(finding, &sides, |spot| (spot.samples, spot.running_ns))?;
        let around = origin.site.split(' ').next();
        finding.functions.iter_mut().for_each(|it| it.is_own &= Some(&*it.name) != around);
        let named_ns = finding.functions.iter().map(|it| it.ns).fold(0, u64::saturating_add);
        let whole_ns = match origin.level {
            // Its peers may be of other sites, whose samples were not taken off.
            Level::Task => named_ns.min(delay_ns),
            // Only the stretches that were recorded have samples.
            _ if origin.estimated => named_ns.max(origin.causes.work_ns()),
            _ => named_ns,
        };
        if whole_ns != named_ns {
            let own = finding.functions.iter_mut().map(|it| &mut it.ns);
            let both =
                finding.beside_peers.iter_mut().flat_map(|it| [&mut it.own_ns, &mut it.peer_ns]);
            own.chain(both).for_each(|ns| {
                *ns = (*ns as f64 * whole_ns as f64 / named_ns.max(1) as f64) as u64
            });
        }
        Ok(())
    }

    fn name_serial(
        &mut self,
        finding: &mut Finding,
        Account { times, .. }: &Account,
    ) -> Result<()> {
        let is_between = |spot: &HotSpot| spot.thread.is_none() && !spot.is_in_call;
        let own = self.pick(&times.process, |spot| is_between(spot) && spot.timeline.0 == 0)?;
        let others = self.pick(&times.process, |spot| is_between(spot) && spot.timeline.0 > 0)?;
        let mut teams: BTreeMap<u32, u64> = BTreeMap::new();
        for spot in own.spots.iter().filter(|spot| spot.address.is_some()) {
            if let Some(team) = self.node(&times.process, spot.barrier).and_then(|node| node.team) {
                crate::add(teams.entry(team).or_default(), spot.running_ns);
            }
        }
        finding.site =
            teams.into_iter().max_by_key(|(_, ns)| *ns).map(|(team, _)| self.label(team));
        let sides =
            Sides { own: vec![own], others: vec![others], peers: times.threads as usize - 1 };
        self.name(finding, &sides, |spot| (spot.samples, spot.running_ns))
    }

    fn name_faults(
        &mut self,
        finding: &mut Finding,
        Account { times, .. }: &Account,
    ) -> Result<()> {
        let (kernel_ns, faults) = (times.sampled.kernel.total_ns, times.sampled.faults);
        let sides = Sides {
            own: vec![self.pick(&times.process, |spot| !spot.is_in_call)?],
            ..Sides::default()
        };
        self.name(finding, &sides, |spot| {
            (spot.faults / SAMPLE_FAULTS, scale(kernel_ns, spot.faults.min(faults), faults))
        })?;
        finding.site = finding.site.take().or_else(|| finding.functions.first()?.place());
        Ok(())
    }

    /// `weight` gives a row's samples and time.
    fn name(
        &mut self,
        finding: &mut Finding,
        sides: &Sides,
        weight: impl Fn(&HotSpot) -> (u64, u64),
    ) -> Result<()> {
        let (own, others) = (self.weigh(&sides.own, &weight)?, self.weigh(&sides.others, &weight)?);
        finding.functions = beyond_peers(&own, &others, sides.peers);
        if matches!(finding.evidence, Evidence::Late { .. })
            && sides.peers > 0
            && !finding.functions.is_empty()
        {
            finding.beside_peers = beside_peers(&own, &others, sides.peers);
        }
        let was_sampled = sides.own.iter().any(|it| self.run.has(&HOT_SPOTS, it.process));
        finding.lacks_samples = finding.functions.is_empty() && was_sampled;
        Ok(())
    }

    /// Those that are in the program's code.
    pub(super) fn weigh(
        &mut self,
        all: &[Picked],
        weight: impl Fn(&HotSpot) -> (u64, u64),
    ) -> Result<Vec<Weighed>> {
        let mut weighed = Vec::new();
        for &Picked { process, ref spots } in all.iter().filter(|it| !it.spots.is_empty()) {
            let frames = match self.known.entry(process.to_owned()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(room) => {
                    room.insert(self.frames.of_spots(self.run, process, &self.spots[process])?)
                }
            };
            weighed.extend(spots.iter().filter_map(|spot| {
                let ((samples, ns), frames) =
                    (weight(spot), frames.get(&spot.module.zip(spot.address)?)?);
                Some(Weighed { frames: frames.clone(), samples, ns })
            }));
        }
        Ok(weighed)
    }

    /// Those of them that are in a loop which only waits.
    pub(super) fn spinning(&mut self, all: &[Picked]) -> Result<Vec<Weighed>> {
        let all = self.weigh(all, |spot| (spot.samples, spot.running_ns))?;
        Ok(all.into_iter().filter(Weighed::spins).collect())
    }

    /// The time of a process's teams in such loops.
    pub(super) fn spun_ns(&mut self, Times { process, sampled, .. }: &Times) -> Result<u64> {
        if sampled.hottest.is_empty() {
            return Ok(0);
        }
        let loops =
            self.frames.spinning(self.run, process, sampled.hottest.iter().map(|it| it.0))?;
        if !loops.is_empty() {
            // This stores them in the run, which may outlast the program.
            self.frames.of_spots(self.run, process, &self.run.read(&HOT_SPOTS, process)?)?;
        }
        let spun = sampled.hottest.iter().filter(|(code, _)| loops.contains(code));
        Ok(spun.fold(0, |sum, (_, ns)| sum.saturating_add(*ns)))
    }

    /// All of one thread's, and its time in the kernel.
    pub(super) fn of_thread(
        &mut self,
        process: &str,
        timeline: TimelineId,
    ) -> Result<(Vec<Weighed>, u64)> {
        let own = [self.pick(process, |spot| spot.timeline == timeline)?];
        Ok((
            self.weigh(&own, |spot| (spot.samples, spot.running_ns))?,
            sum(&own, |spot| spot.kernel_ns),
        ))
    }

    /// The samples in the stretches that end where the first of them was late.
    pub(super) fn of_late<'b>(
        &mut self,
        late: &Late,
        accounts: &'b [Account],
    ) -> Result<Sides<'b>> {
        let (origin, mut sides) = (late.first(), Sides::default());
        if origin.level == Level::Task {
            return self.of_late_tasks(late, accounts);
        }
        let late_threads: BTreeSet<_> = late
            .origins()
            .iter()
            .filter(|it| it.rank == origin.rank)
            .map(|it| Some(it.thread))
            .collect();
        for Account { times, .. } in accounts.iter().filter(|it| it.times.rank == origin.rank) {
            let ends = self.ends(&times.process, origin);
            let is_there = |spot: &HotSpot| is_before(spot, origin.level, &ends);
            sides.own.push(self.pick(&times.process, |spot| {
                is_there(spot)
                    && (origin.level == Level::Rank || spot.thread == Some(origin.thread))
            })?);
            if origin.level == Level::Thread {
                let others = self.pick(&times.process, |spot| {
                    is_there(spot) && !late_threads.contains(&spot.thread)
                })?;
                // A peer with little work there has no samples.
                sides.peers =
                    sides.peers.max((times.threads as usize).saturating_sub(late_threads.len()));
                sides.others.push(others);
            }
        }
        let was_sampled = |it: &Account| self.run.has(&HOT_SPOTS, &it.times.process);
        for Account { times, .. } in peer_ranks(late, accounts, was_sampled) {
            let ends = self.ends(&times.process, origin);
            // One that never comes there may do the same work before another call.
            let is_alike = |spot: &HotSpot| {
                is_before(spot, Level::Rank, &ends) || (ends.is_empty() && !spot.is_in_call)
            };
            sides.others.push(self.pick(&times.process, is_alike)?);
            sides.peers += 1;
        }
        // Without a peer, all its functions would look like an excess.
        Ok(if sides.peers == 0 { Sides { own: Vec::new(), ..sides } } else { sides })
    }

    /// The samples in a site's tasks that were about as long as the late ones, against those in its shorter ones.
    fn of_late_tasks<'b>(&mut self, late: &Late, accounts: &'b [Account]) -> Result<Sides<'b>> {
        let (origin, mut sides) = (late.first(), Sides::default());
        // Their lengths are rounded down to as little as half. If that makes them look usual, none is named.
        let long_ns =
            origin.usual_ns.max(origin.usual_ns.saturating_add(origin.typical_ns / 2) / 2);
        let is_long = |spot: &HotSpot| spot.task_ns > Some(long_ns);
        for Account { times, .. } in accounts.iter().filter(|it| it.times.rank == origin.rank) {
            let site = self.ends(&times.process, origin);
            let is_there =
                |it: &HotSpot| !it.is_in_call && it.task.is_some_and(|it| site.contains(&it));
            sides.own.push(self.pick(&times.process, |it| is_there(it) && is_long(it))?);
            sides.others.push(self.pick(&times.process, |it| is_there(it) && !is_long(it))?);
        }
        // A peer stands for as many usual tasks as there were late ones.
        let usual_ns = late.in_first_rank(|it| it.count).saturating_mul(origin.usual_ns).max(1);
        let others_ns = sum(&sides.others, |it| it.running_ns);
        sides.peers = (others_ns as f64 / usual_ns as f64).round() as usize;
        Ok(sides)
    }

    fn instructions(&self, late: &Late, accounts: &[Account]) -> Result<Option<Instructions>> {
        let (origin, mut own, mut peers) = (late.first(), Counted::default(), Counted::default());
        let is_late = |thread| late.origins().iter().any(|it| it.thread == thread);
        for Account { times, .. } in accounts.iter().filter(|it| it.times.rank == origin.rank) {
            let ends = self.ends(&times.process, origin);
            own.add(self.run, &times.process, &ends, |it| it.thread == origin.thread)?;
            if origin.level == Level::Thread {
                peers.add(self.run, &times.process, &ends, |it| !is_late(it.thread))?;
            }
        }
        for Account { times, .. } in peer_ranks(late, accounts, |_| true) {
            peers.add(self.run, &times.process, &self.ends(&times.process, origin), |_| true)?;
        }
        Ok(own.against(&peers))
    }

    /// A process's contexts that are an origin's site.
    fn ends(&self, process: &str, origin: &Origin) -> BTreeSet<ContextId> {
        let is_it = |node: &Node| {
            let is_alike = match node.site {
                Some(site) => {
                    origin.call.as_deref() == Some(&self.names.catalogue.sites.get(site).0)
                }
                None => {
                    origin.call.is_none()
                        && node.team.map(|team| self.label(team)) == origin.parallel
                }
            };
            is_alike && self.label(node.place) == origin.site
        };
        (0..)
            .zip(self.names.nodes(process))
            .filter(|(_, node)| is_it(node))
            .map(|(id, _)| ContextId(id))
            .collect()
    }

    fn node(&self, process: &str, context: Option<ContextId>) -> Option<&Node> {
        self.names.nodes(process).get(context?.index())
    }

    fn label(&self, place: u32) -> String {
        self.names.catalogue.label(place)
    }

    fn pick<'b>(
        &mut self,
        process: &'b str,
        is_wanted: impl Fn(&HotSpot) -> bool,
    ) -> Result<Picked<'b>> {
        let all = match self.spots.entry(process.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(room) => room.insert(self.run.read(&HOT_SPOTS, process)?),
        };
        Ok(Picked { process, spots: all.iter().filter(|spot| is_wanted(spot)).cloned().collect() })
    }
}

/// A few of the ranks that were not late, spread over the job. Late threads have none.
fn peer_ranks<'a>(
    late: &Late,
    accounts: &'a [Account],
    is_wanted: impl Fn(&Account) -> bool,
) -> Vec<&'a Account> {
    let (late_ranks, are_ranks) = (late.ranks(), late.first().level == Level::Rank);
    let is_peer = |it: &&Account| {
        are_ranks
            && it.is_rank
            && late_ranks.binary_search(&it.times.rank).is_err()
            && is_wanted(it)
    };
    let step = accounts.len().div_ceil(PEERS.get() + 1).max(1);
    accounts.iter().filter(is_peer).step_by(step).collect()
}

/// Whether samples fell in a stretch that one of `ends` ends.
fn is_before(spot: &HotSpot, level: Level, ends: &BTreeSet<ContextId>) -> bool {
    let end = if level == Level::Rank {
        spot.call
    } else {
        spot.barrier.filter(|_| spot.thread.is_some())
    };
    !spot.is_in_call && end.is_some_and(|end| ends.contains(&end))
}
