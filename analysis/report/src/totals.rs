//! The figures of a run as a whole, summed over its processes.

use laggard_dump::tables::Process;
use laggard_record::{Context, ContextId, Kind};
use laggard_run::load::Summaries;
use laggard_units::duration;
use laggard_words::plural;

use crate::add;
use crate::model::{Overview, Waiting};
use crate::overhead::Overhead;

#[derive(Default)]
pub struct Totals {
    pub overview: Overview,
    pub waiting: Waiting,
    pub overhead: Overhead,
    /// The first start and the last flush, in Unix time.
    period_ns: Option<(u64, u64)>,
    pub dropped: u64,
    /// Those of them that never came to a ring.
    unqueued: u64,
    /// Whether threads wait when their rings are full.
    pub waits_for_room: bool,
    pub unwritten: u64,
    /// The waiting for origins that had no room, even in the pool.
    unplaced_ns: u64,
    pub cpus: usize,
    pub has_sites: bool,
    pub has_lines: bool,
    refusal: Option<String>,
}

impl Totals {
    pub fn add(&mut self, row: &Process, contexts: &[Context], summaries: &Summaries) {
        let Self { overview, waiting, .. } = self;
        let (start_ns, end_ns) = row.unix_period();
        let (first_ns, last_ns) = self.period_ns.unwrap_or((start_ns, end_ns));
        if start_ns <= first_ns {
            (overview.command, overview.host) = (Some(row.command.clone()), Some(row.host.clone()));
        }
        self.period_ns = Some((first_ns.min(start_ns), last_ns.max(end_ns)));
        overview.duration_ns = last_ns.max(end_ns) - first_ns.min(start_ns);
        overview.processes += 1;
        overview.is_imported |= row.clock == laggard_run::imported::CLOCK;
        overview.paused_ns = overview.paused_ns.max(row.paused_ns.unwrap_or(0));
        add(&mut overview.records, row.records);
        add(&mut overview.skipped, row.skipped.unwrap_or(0));
        self.overhead.add(row);
        add(&mut overview.collector_ns, row.collector_ns);
        add(&mut self.dropped, row.dropped);
        add(&mut self.unqueued, row.unqueued.unwrap_or(0));
        self.refusal = self.refusal.take().or(row.causes_refused.clone());
        add(&mut self.unwritten, row.unwritten);
        for origin in summaries.origins.iter().filter(|it| it.context == ContextId::ROOT) {
            add(&mut self.unplaced_ns, origin.wait_ns);
        }
        for barrier in &summaries.barriers {
            overview.threads =
                overview.threads.max(Some(barrier.team_size).filter(|&size| size > 0));
            add(&mut waiting.slices, barrier.slices.saturating_add(barrier.skipped.unwrap_or(0)));
            add(&mut waiting.skipped_slices, barrier.skipped.unwrap_or(0));
            add(&mut waiting.unknown_slices, barrier.unknown);
            add(&mut waiting.barrier_ns, barrier.wait_ns);
            add(&mut waiting.structural_ns, barrier.structural_ns);
            add(&mut waiting.tool_ns, barrier.tool_ns);
        }
        // Exclusive times add up to the threads' time even where teams nest.
        let mut in_team: Vec<bool> = Vec::new();
        for context in contexts {
            in_team.push(
                context.kind == Kind::Parallel
                    || context.parent.is_some_and(|parent| in_team[parent.index()]),
            );
        }
        for entry in summaries
            .profile
            .iter()
            .filter(|entry| in_team.get(entry.context.index()) == Some(&true))
        {
            add(&mut waiting.parallel_ns, entry.exclusive_ns);
            if contexts[entry.context.index()].kind == Kind::Mpi {
                add(
                    &mut waiting.mpi_ns,
                    entry.total_ns.saturating_mul(overview.threads.unwrap_or(0).into()),
                );
            }
            if contexts[entry.context.index()].kind.is_lock_wait() {
                add(&mut waiting.lock_ns, entry.total_ns);
            }
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.dropped > 0 {
            let why = match self.waits_for_room {
                _ if self.unqueued > self.dropped / 2 => {
                    "most were made by a signal handler that interrupted another record, or by a thread that could get no ring"
                }
                true => "threads could not wait for room in their rings",
                false => "LAGGARD_ON_FULL=wait loses none to a full ring",
            };
            let records = plural(self.dropped, "record");
            warnings.push(format!("{records} dropped, so counts and totals are too low; {why}"));
        }
        if self.unwritten > 0 {
            warnings.push(format!(
                "{} of the trace could not be written; the summaries include them",
                plural(self.unwritten, "row")
            ));
        }
        if self.unplaced_ns > 0 {
            warnings.push(format!(
                "threads were late in more places than are kept, so {} of waiting for the lesser ones is in no finding",
                duration(self.unplaced_ns)
            ));
        }
        if self.waiting.unknown_slices > 0 {
            warnings.push(format!(
                "lateness is unknown for at least {}, which lost records, never ended or hid their waiting; nobody is blamed for them",
                plural(self.waiting.unknown_slices, "barrier")
            ));
        }
        if let Some(threads) =
            self.overview.threads.filter(|&threads| self.cpus > 0 && threads as usize > self.cpus)
        {
            warnings.push(format!(
                "{threads} threads shared {}, so some were late just from taking turns; use fewer, as by OMP_NUM_THREADS",
                plural(self.cpus as u64, "CPU")
            ));
        }
        if let Some(why) = &self.refusal {
            warnings
                .push(format!("no functions can be named, and causes are known only for delays of tens of milliseconds: {why}"));
        }
        if self.has_sites && !self.has_lines {
            warnings.push("sites have no file and line; build with -g".into());
        }
        warnings
    }
}
