//! One process's ledger, from its summaries, its samples, and its part in its job.

use std::collections::HashMap;

use laggard_blame::scale;
use laggard_blame::thresholds::MATTERS_PART;
use laggard_dump::tables::Process;
use laggard_record::{Context, ContextId, Kind};
use laggard_run::load::Summaries;

use super::{Ledger, Sampled};
use crate::across::{Job, RankRow};
use crate::add;

/// Without samples, so much of the gap between two parallel regions is taken to be the runtime's.
const FORK_NS: u64 = 1000;

/// About the least that a runtime spends on creating, queueing and waiting for one task. A task is too
/// small if its work is less than so many times that.
const TASK_NS: u64 = 100;
const SMALL_TASK: u64 = 20;

/// A time outside teams, and one inside.
#[derive(Clone, Copy, Default)]
struct Split {
    outside_ns: u64,
    inside_ns: u64,
}

/// One process's sums. Times in teams are over all threads.
#[derive(Clone, Default)]
pub struct Times {
    pub process: String,
    pub rank: u32,
    /// Without its pauses.
    pub duration_ns: u64,
    pub peak_bytes: Option<u64>,
    /// Its largest team, or 1.
    pub threads: u64,
    pub sampled: Sampled,
    /// The executions of its outermost parallel regions, their length, and their threads' time.
    pub forks: u64,
    pub teams_ns: u64,
    in_teams_ns: u64,
    /// In barriers, and in waits for tasks and for turns.
    idle_ns: u64,
    pub ordered_ns: u64,
    has_tasks: bool,
    has_nested_teams: bool,
    /// Whether it has tested or probed, and so may have waited outside any call.
    pub has_polls: bool,
    /// Whether its tasks are so many and so small that handling them is much of its time.
    pub has_small_tasks: bool,
    /// As its barriers have them.
    wait_ns: u64,
    structural_ns: u64,
    tool_ns: u64,
    unknown_ns: u64,
    locks_ns: u64,
    io: Split,
    mpi: Split,
    /// In starting and ending MPI, which is no part of the run.
    mpi_life_ns: u64,
}

/// A process's ledger, and what else its findings need.
pub struct Account {
    pub times: Times,
    pub ledger: Ledger,
    /// Whether it started MPI.
    pub is_rank: bool,
    /// The length of its serial code, and the time in the kernel meanwhile, which that leaves out.
    pub serial_ns: u64,
    pub serial_kernel_ns: u64,
    /// Its teams' time in loops that only wait, once that has been looked for.
    pub spun_ns: u64,
    /// The parts of its ledger that are within its teams.
    pub team_dependence_ns: u64,
    pub team_preempted_ns: u64,
}

impl Times {
    pub fn new(
        process: &str,
        rank: u32,
        row: &Process,
        contexts: &[Context],
        summaries: &Summaries,
    ) -> Self {
        let (process, peak_bytes) = (process.to_owned(), row.peak_bytes);
        let duration_ns = row.duration_ns.saturating_sub(row.paused_ns.unwrap_or(0));
        let mut times =
            Self { process, rank, duration_ns, peak_bytes, threads: 1, ..Self::default() };
        let mut teams: Vec<Option<ContextId>> = Vec::with_capacity(contexts.len());
        for context in contexts {
            let around = context.parent.and_then(|parent| teams[parent.index()]);
            times.has_nested_teams |= around.is_some() && context.kind == Kind::Parallel;
            teams.push(around.or((context.kind == Kind::Parallel).then_some(context.context)));
        }
        let team_of = |context: ContextId| teams.get(context.index()).copied().flatten();
        let (mut sizes, mut unknown_shares) = (HashMap::new(), HashMap::new());
        for it in &summaries.barriers {
            let size: &mut u64 = sizes.entry(team_of(it.context)).or_default();
            *size = u64::from(it.team_size).max(*size);
            times.threads = times.threads.max(*size);
            add(&mut times.wait_ns, it.wait_ns);
            add(&mut times.structural_ns, it.structural_ns);
            add(&mut times.tool_ns, it.tool_ns);
            let all = [it.slices, it.skipped.unwrap_or(0), it.unknown]
                .into_iter()
                .fold(0, u64::saturating_add);
            unknown_shares.insert(it.context, (it.unknown, all));
        }
        for entry in &summaries.profile {
            let Some(context) = contexts.get(entry.context.index()) else { continue };
            let team = team_of(entry.context);
            if team == Some(entry.context) {
                let size = sizes.get(&team).copied().filter(|&size| size > 0);
                // The size of a team whose barriers are all unknown is not known either.
                let size =
                    size.unwrap_or(if sizes.contains_key(&team) { times.threads } else { 1 });
                add(&mut times.teams_ns, entry.total_ns / size);
                add(&mut times.forks, entry.count / size);
            }
            if let Some(&(unknown, all)) = unknown_shares.get(&entry.context) {
                add(&mut times.unknown_ns, scale(entry.exclusive_ns, unknown, all));
            }
            let is_in_mpi = context.parent.is_some_and(|it| contexts[it.index()].kind == Kind::Mpi);
            times.add_spans(context, team.is_some(), is_in_mpi, entry.exclusive_ns);
        }
        let of_openmp = summaries.task_sites.iter().filter(|site| site.graph != ContextId::ROOT);
        times.has_small_tasks = of_openmp.max_by_key(|site| site.tasks).is_some_and(|site| {
            let handling_ns = site.tasks.saturating_mul(TASK_NS);
            site.work_ns.saturating_sub(site.lateness_ns) / SMALL_TASK < handling_ns
                && handling_ns >= MATTERS_PART.of(times.in_teams_ns)
        });
        times
    }

    fn add_spans(&mut self, context: &Context, is_in_team: bool, is_in_mpi: bool, ns: u64) {
        let is_life = |name: &str| {
            ["MPI_Init", "MPI_Finalize", "MPI_Session_"].iter().any(|it| name.starts_with(it))
        };
        let add_to = |split: &mut Split| {
            add(if is_in_team { &mut split.inside_ns } else { &mut split.outside_ns }, ns)
        };
        add(&mut self.in_teams_ns, if is_in_team { ns } else { 0 });
        self.has_tasks |= context.kind == Kind::Task;
        self.has_polls |=
            context.mpi_function().is_some_and(|name| crate::catalogue::is_test(name));
        match context.kind {
            Kind::Mpi if context.name.as_deref().is_some_and(is_life) => {
                add(&mut self.mpi_life_ns, ns)
            }
            Kind::Mpi => add_to(&mut self.mpi),
            Kind::Io if is_in_mpi => add_to(&mut self.mpi),
            Kind::Io => add_to(&mut self.io),
            Kind::LockWait | Kind::CriticalWait => add(&mut self.locks_ns, ns),
            Kind::Barrier | Kind::Taskwait | Kind::OrderedWait if is_in_team => {
                add(&mut self.idle_ns, ns);
                add(&mut self.ordered_ns, if context.kind == Kind::OrderedWait { ns } else { 0 });
            }
            _ => {}
        }
    }

    /// `place` is its job and its own row there, if all of that could be compared.
    pub fn account(self, place: Option<(&Job, &RankRow)>) -> Account {
        let threads = self.threads;
        let profiled_ns = self.mpi.outside_ns.saturating_add(self.mpi.inside_ns);
        let (run_ns, mpi_ns) = match place {
            Some((_, row)) => (row.elapsed_ns, row.elapsed_ns.saturating_sub(row.compute_ns)),
            None => (self.duration_ns.saturating_sub(self.mpi_life_ns), profiled_ns),
        };
        let mpi_inside_ns = scale(mpi_ns, self.mpi.inside_ns, profiled_ns);
        let mut ledger = Ledger { whole_ns: run_ns.saturating_mul(threads), ..Ledger::default() };

        // While one thread is in MPI, its team waits at the next barrier, or has not been forked.
        let held_ns = self.structural_ns.min(mpi_inside_ns.saturating_mul(threads));
        let in_mpi_ns = (mpi_ns - mpi_inside_ns)
            .saturating_mul(threads)
            .saturating_add(held_ns.max(mpi_inside_ns));
        self.book_mpi(&mut ledger, in_mpi_ns, place);
        if place.is_some_and(|(job, _)| job.covered_ns.is_some()) {
            // The profile has every call, so it shows what the windows have missed.
            add(&mut ledger.unknown_ns, profiled_ns.saturating_sub(mpi_ns).saturating_mul(threads));
        }
        if let Some((_, row)) = place {
            // It may have slept until a listening thread had a message for it.
            let asleep_ns =
                self.without_io(self.sampled.asleep_ns).saturating_sub(self.mpi_life_ns);
            add(&mut ledger.unknown_ns, asleep_ns.min(row.listening_ns));
        }
        let (team_dependence_ns, team_preempted_ns) = self.book_teams(&mut ledger, held_ns);

        let alone_ns =
            run_ns.saturating_sub(mpi_ns - mpi_inside_ns).saturating_sub(self.io.outside_ns);
        let (serial_ns, serial_kernel_ns) = self.book_serial(&mut ledger, alone_ns);
        if self.has_small_tasks {
            // Creating a task is inside another's span, so only samples show it. Idle threads spin there too.
            let spinning_ns = ledger.serial_ns.saturating_add(ledger.imbalance_ns);
            ledger.runtime_ns =
                ledger.runtime_ns.max(self.sampled.runtime_ns.saturating_sub(spinning_ns));
        }
        add(&mut ledger.runtime_ns, self.dispatch_ns());
        ledger.locks_ns = self.locks_ns;
        ledger.io_ns = self.io.outside_ns.saturating_mul(threads).saturating_add(self.io.inside_ns);
        add(&mut ledger.page_faults_ns, self.without_io(self.sampled.kernel.total_ns));
        add(&mut ledger.preempted_ns, self.sampled.preempted.total_ns);
        Account {
            ledger: ledger.balanced(),
            is_rank: place.is_some() || self.mpi_life_ns > 0,
            serial_ns,
            serial_kernel_ns,
            spun_ns: 0,
            team_dependence_ns,
            team_preempted_ns,
            times: self,
        }
    }

    /// Its threads' time in the runtime while they had work, as in being handed a loop's chunks. Threads also spin
    /// there while they wait for a lock or a turn; and for tasks or a nested team, which leaves it unknown.
    pub fn dispatch_ns(&self) -> u64 {
        let all_ns = self.sampled.dispatch_ns.values().copied().fold(0, u64::saturating_add);
        match self.has_tasks || self.has_nested_teams {
            true => 0,
            false => all_ns.saturating_sub(self.locks_ns).saturating_sub(self.ordered_ns),
        }
    }

    /// Whether its threads, if it has several, meet only where Laggard does not see.
    pub fn is_plain(&self) -> bool {
        self.threads == 1 && !self.has_tasks && self.mpi_life_ns == 0 && self.unknown_ns == 0
    }

    /// Calls on files are in the kernel too.
    pub fn without_io(&self, kernel_ns: u64) -> u64 {
        kernel_ns.saturating_sub(self.io.outside_ns).saturating_sub(self.io.inside_ns)
    }

    /// Divides the time in MPI as the rank's own is divided, and its waiting as the job's is.
    fn book_mpi(&self, ledger: &mut Ledger, in_mpi_ns: u64, place: Option<(&Job, &RankRow)>) {
        let Some((job, row)) = place else { return add(&mut ledger.unknown_ns, in_mpi_ns) };
        let own_ns = row.elapsed_ns.saturating_sub(row.compute_ns);
        let waited_ns = scale(in_mpi_ns, row.wait_ns.min(own_ns), own_ns);
        let part = |ns: u64| scale(waited_ns, ns.min(job.wait_ns), job.wait_ns);
        ledger.serving_ns = part(job.serving_ns);
        ledger.dependence_ns = part(job.structural_ns.saturating_sub(job.serving_ns));
        (ledger.tool_ns, ledger.unknown_ns) = (part(job.tool_ns), part(job.unsure_ns));
        let unblamed = [job.structural_ns, job.tool_ns, job.unsure_ns];
        ledger.imbalance_ns = part(unblamed.into_iter().fold(job.wait_ns, u64::saturating_sub));
        let transfer_ns = own_ns.saturating_sub(row.wait_ns);
        ledger.preempted_ns = scale(
            in_mpi_ns - waited_ns,
            self.sampled.preempted_in_mpi_ns.min(transfer_ns),
            transfer_ns,
        );
        ledger.transfer_ns = in_mpi_ns - waited_ns - ledger.preempted_ns;
    }

    /// `held_ns` of the structural waiting is booked already. Returns the dependence and the preemption.
    fn book_teams(&self, ledger: &mut Ledger, held_ns: u64) -> (u64, u64) {
        let blamed_ns =
            self.wait_ns.saturating_sub(self.structural_ns).saturating_sub(self.tool_ns);
        add(&mut ledger.imbalance_ns, blamed_ns);
        add(&mut ledger.tool_ns, self.tool_ns);
        add(&mut ledger.unknown_ns, self.unknown_ns);
        let structural_ns = self.structural_ns - held_ns;
        let dependence_ns = if (self.has_tasks && !self.has_small_tasks) || self.ordered_ns > 0 {
            structural_ns
        } else {
            0
        };
        add(&mut ledger.dependence_ns, dependence_ns);
        // Threads also idle after the last has come, until they are woken.
        let idle_ns = self.idle_ns.saturating_add(self.mpi.inside_ns);
        let waking_ns = idle_ns.saturating_sub(self.wait_ns).saturating_sub(self.unknown_ns);
        let runtime_ns = waking_ns.saturating_add(structural_ns - dependence_ns);
        let preempted_ns = runtime_ns.min(self.sampled.preempted_between_ns);
        add(&mut ledger.preempted_ns, preempted_ns);
        add(&mut ledger.runtime_ns, runtime_ns - preempted_ns);
        (dependence_ns, preempted_ns)
    }

    /// `alone_ns` is the time outside MPI and files. Returns how much of it is serial code, outside the kernel and inside.
    fn book_serial(&self, ledger: &mut Ledger, alone_ns: u64) -> (u64, u64) {
        let others = self.threads - 1;
        if others == 0 {
            return (0, 0);
        }
        let gaps_ns = alone_ns.saturating_sub(self.teams_ns);
        let most_ns = self
            .sampled
            .most_serial_ns
            .unwrap_or(gaps_ns.saturating_sub(self.forks.saturating_mul(FORK_NS)));
        let kernel_ns = self.without_io(self.sampled.serial_kernel_ns).min(gaps_ns.min(most_ns));
        let serial_ns = gaps_ns.min(most_ns) - kernel_ns;
        add(&mut ledger.runtime_ns, (gaps_ns - serial_ns - kernel_ns).saturating_mul(self.threads));
        add(&mut ledger.page_faults_ns, kernel_ns.saturating_mul(others));
        // A smaller team leaves the other threads idle as well.
        let unused_ns = self.teams_ns.saturating_mul(self.threads).saturating_sub(self.in_teams_ns);
        ledger.serial_ns = serial_ns.saturating_mul(others).saturating_add(unused_ns);
        (ledger.serial_ns / others, kernel_ns)
    }
}
