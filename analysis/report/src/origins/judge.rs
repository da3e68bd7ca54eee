//! Describes each origin, and keeps those worth naming.

use std::collections::BTreeMap;

use laggard_blame::smallest_notable;
use laggard_blame::thresholds::*;
use laggard_record::Kind;
use laggard_run::labels::Labels;

use super::{Key, Origins, SiteKey, SiteSum, Sum, add_counts};
use crate::causes::Split;
use crate::locality::{Scope, Slowdowns};
use crate::model::{Level, Origin, Pattern};
use crate::starts::Starts;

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

impl Origins {
    /// Most waiting first. Unless `all`, those that noise could explain are left out.
    pub fn finish(
        self,
        labels: &Labels,
        starts: &Starts,
        slowdowns: &Slowdowns,
        paused_ns: u64,
        all: bool,
    ) -> Vec<Origin> {
        let mut most_ns: BTreeMap<&SiteKey, u64> = BTreeMap::new();
        for (key, sum) in &self.sums {
            let most_ns = most_ns.entry(&key.site).or_default();
            *most_ns = sum.wait_ns.max(*most_ns);
        }
        let mut in_all_regions: BTreeMap<_, Vec<u64>> = BTreeMap::new();
        for (key, sum) in &self.sums {
            add_counts(in_all_regions.entry(key.who()).or_default(), &sum.delay_counts);
        }
        let (mut origins, mut scopes) = (Vec::new(), Vec::new());
        for (key, sum) in &self.sums {
            let site = &self.sites[&key.site];
            let run_ns = match key.site {
                SiteKey::Call(..) => self.jobs_ns,
                _ => self.durations_ns.get(&key.rank).copied().unwrap_or(0),
            };
            let run_ns = run_ns.saturating_sub(paused_ns).max(1) as f64;
            let mut origin = describe(key, sum, site, &in_all_regions[&key.who()], run_ns, labels);
            if let Some(process) = &sum.worst_process {
                origin.worst.at_ns = starts.of_process(process).saturating_add(sum.worst.own_at_ns);
            }
            if all || stands_out(&origin, site, run_ns, most_ns[&key.site], self.is_imported) {
                origins.push(origin);
                scopes.push(scope(key, sum));
            }
        }
        slowdowns.explain(&mut origins, &scopes);
        origins.sort_by_key(|origin| std::cmp::Reverse(origin.wait_ns));
        origins
    }
}

/// `own_counts` are the delays of the same thread at that site, in any region.
fn describe(
    key: &Key,
    sum: &Sum,
    site: &SiteSum,
    own_counts: &[u64],
    run_ns: f64,
    labels: &Labels,
) -> Origin {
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
    // An estimate may exceed the executions, which are counted.
    let most = if site.is_thinned && level == Level::Thread { executions } else { u64::MAX };
    let (estimate, count) = (notable(&sum.delay_counts), notable(&sum.delay_counts).min(most));
    let executions = executions.max(count);
    let is_usual = |count: u64| executions.saturating_sub(count) <= ON_TIME_PART.of(executions);
    let of_any = notable(&site.delay_counts);
    let is_alone = level != Level::Task && of_any.saturating_sub(count) <= ON_TIME_PART.of(of_any);
    let is_in_other_regions = !is_usual(count) && is_usual(notable(own_counts));
    // A loop that runs until all work is done has many executions with little in them.
    let is_often = count >= ON_TIME_PART.of(executions)
        || sum.delay_ns as f64 >= RECURRING_PART.share() * run_ns;
    let pattern = match () {
        _ if executions < FEWEST_FOR_PATTERN.get() as u64 => Pattern::Unknown,
        _ if is_usual(count) || is_in_other_regions => Pattern::Lasting,
        // Which thread runs a task is chance.
        _ if is_usual(of_any) && level == Level::Task => Pattern::Lasting,
        _ if is_usual(of_any) => Pattern::Shifting,
        _ if count >= RECURRING.get() as u64 && is_alone && is_often => Pattern::Lasting,
        _ => Pattern::Sporadic,
    };
    // Only the long side of jitter is ever a delay, so over many executions it would add up.
    let slight = smallest.min((usual_ns / 4).checked_ilog2().unwrap_or(0) as usize);
    let jitter_ns =
        sum.delay_sums_ns.iter().take(slight).fold(0, |sum: u64, &ns| sum.saturating_add(ns));
    let delay_ns = sum.delay_ns.saturating_sub(jitter_ns);
    let tool_ns = laggard_blame::scale(sum.tool_ns, delay_ns, sum.delay_ns);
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
        is_in_other_regions,
        estimated: site.is_thinned,
        delay_ns: delay_ns.saturating_add(tool_ns),
        typical_ns: notable(&sum.delay_sums_ns) / estimate.max(1),
        usual_ns,
        wait_ns: sum.wait_ns,
        rank_wait_ns: sum.rank_wait_ns,
        cost_ns: sum.cost_ns,
        cost_share: sum.cost_ns as f64 / run_ns,
        cause: causes.largest(),
        causes,
        holder: sum.holder.as_ref().map(|place| labels.site(place)),
        spun_in: None,
        spun_ns: 0,
        has_few_faults: false,
        file: sum.file.as_ref().map(|place| place.text().to_owned()),
        worst: sum.worst.clone(),
    }
}

/// Some thread is always last. An origin is named if its site lost time that matters, its delays
/// are more than jitter, and it is not a bystander to another thread's.
fn stands_out(
    origin: &Origin,
    site: &SiteSum,
    run_ns: f64,
    most_ns: u64,
    is_imported: bool,
) -> bool {
    let reaches = |part: Part, least: Time| {
        site.cost_ns as f64 / run_ns >= part.share() && (is_imported || site.wait_ns >= least.ns())
    };
    let site_matters = reaches(MATTERS_PART, MATTERS) || reaches(DOMINATES_PART, DOMINATES);
    let is_long = origin.worst.delay_ns >= LONG.ns()
        && (origin.level == Level::Thread || origin.wait_ns >= MATTERS.ns());
    let beyond_jitter = origin.typical_ns >= REPORTED_PART.of(origin.usual_ns);
    beyond_jitter && (is_long || (site_matters && origin.wait_ns >= BYSTANDER_PART.of(most_ns)))
}
