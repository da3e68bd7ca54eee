//! What Laggard has added to a process's run time. It is an estimate, since nobody can run it twice.
//!
//! The threads' part is their events times the cost of each. The collector's is its CPU time, where it
//! had no CPU to itself. `make bench ONLY=estimate` sets the sum against paired runs.

use laggard_probe::{monotonic_ns, registry, ticks};
use laggard_record::{Communication, Context, ContextId, Kind, Profile};
use laggard_stream::Analysis;

/// What one span costs its thread, in nanoseconds and readings of the clock.
struct Cost {
    recorded: (u64, u64),
    skipped: (u64, u64),
    /// What libomp adds to either, for calling any tool.
    dispatch_ns: u64,
}

fn cost_of(kind: Kind) -> Cost {
    let (recorded, skipped, dispatch_ns) = match kind {
        Kind::Root => ((0, 0), (0, 0), 0),
        Kind::Region => ((8, 2), (10, 0), 0),
        Kind::Parallel => ((40, 2), (35, 1), 60),
        Kind::Loop | Kind::Sections | Kind::Single => ((15, 2), (12, 0), 20),
        Kind::Barrier => ((25, 2), (15, 2), 30),
        Kind::Task => ((110, 3), (30, 0), 20),
        Kind::Taskwait => ((50, 2), (15, 0), 15),
        Kind::LockWait | Kind::CriticalWait | Kind::OrderedWait => ((20, 2), (10, 0), 10),
        Kind::Lock | Kind::Critical => ((15, 1), (8, 0), 5),
        Kind::Mpi => ((50, 2), (15, 0), 0),
        Kind::Io => ((35, 2), (0, 0), 0),
    };
    Cost { recorded, skipped, dispatch_ns }
}

/// What reading the counters adds to a span, in system calls.
const COUNTERS_NS: u64 = 1400;
/// What samples take of a process's time on a CPU, at the pace that they keep: one over this.
const SAMPLING_PART: u64 = 300;
/// Giving a thread its ring and its collector.
const START_NS: u64 = 700_000;

/// What counting a poll costs, under a budget.
const UNTIMED_POLL_NS: u64 = 6;
/// Polls with less time than this between them are a wait, which lasts no longer for being measured.
const BUSY_POLL_NS: u64 = 60;

/// What the profile does not tell.
#[derive(Default)]
pub(super) struct Tally {
    /// All threads' waiting for room in their rings.
    pub stalled_ns: u64,
    polls: u64,
    /// Those that had computation between them, and the time of their runs.
    busy_polls: (u64, u64),
}

impl Tally {
    #[inline(always)]
    pub fn add_polls(&mut self, row: &Communication) {
        let Some((polls, inside_ns)) = row.polls.zip(row.inside_ns) else { return };
        self.polls += polls;
        if row.duration_ns.saturating_sub(inside_ns) >= BUSY_POLL_NS * polls {
            self.busy_polls = (self.busy_polls.0 + polls, self.busy_polls.1 + row.duration_ns);
        }
    }
}

pub(crate) struct Overhead {
    /// In 16ths of a nanosecond.
    clock_cost: u64,
    has_counters: bool,
    budget: Option<f64>,
    /// The collector's CPU time that the application would have used.
    pub taken_ns: u64,
    /// The most time that one thread has been sampled for, counted at the full rate.
    pub sampled_ns: u64,
}

impl Overhead {
    pub fn new(has_counters: bool, budget: Option<f64>) -> Self {
        let time_of_readings = || {
            let start_ns = monotonic_ns();
            (0..256).for_each(|_| _ = std::hint::black_box(ticks()));
            (monotonic_ns() - start_ns) * 16 / 256
        };
        let clock_cost = (0..3).map(|_| time_of_readings()).min().unwrap_or(0);
        Self { clock_cost, has_counters, budget, taken_ns: 0, sampled_ns: 0 }
    }

    pub(super) fn total_ns(&self, analysis: &Analysis, tally: &Tally, duration_ns: u64) -> u64 {
        let stalled_ns = tally.stalled_ns;
        let has_libomp = registry::modules()
            .iter()
            .any(|it| ["libomp", "libiomp"].iter().any(|name| it.path.contains(name)));
        // Threads that work side by side bear their costs side by side.
        let team_size = analysis
            .barriers()
            .map(|barrier| u64::from(barrier.team_size))
            .max()
            .unwrap_or(1)
            .max(1);
        let (mut in_teams_ns, mut outside_ns, mut outermost_ns, mut has_tasks) = (0, 0, 0, false);
        for profile in analysis.profile() {
            let Some(Context { kind, parent, .. }) = registry::describe(profile.context) else {
                continue;
            };
            let time_ns = self.time_of(&profile, kind, has_libomp);
            if analysis.is_in_team(profile.context) {
                in_teams_ns += time_ns;
            } else {
                outside_ns += time_ns;
                outermost_ns += if parent == Some(ContextId::ROOT) { profile.total_ns } else { 0 };
            }
            has_tasks |= kind == Kind::Task && profile.count > 1000;
        }
        // The profile counts each poll as a call.
        let call_ns = self.time_of_one(cost_of(Kind::Mpi).recorded, 0);
        let from_outside_ns = (tally.polls * call_ns).min(outside_ns);
        in_teams_ns = in_teams_ns.saturating_sub(tally.polls * call_ns - from_outside_ns);
        outside_ns = outside_ns - from_outside_ns + self.time_of_polls(tally.busy_polls, call_ns);
        let side_by_side = (outermost_ns + duration_ns / 2) / duration_ns.max(1);
        // A team waits for a thread that the collector has displaced, unless others take its tasks.
        let taken_ns = self.taken_ns / if has_tasks { team_size } else { 1 };
        let threads_ns = (in_teams_ns + stalled_ns) / team_size + outside_ns / side_by_side.max(1);
        // A team that waits for room in a ring does so while the collector works. With tasks, each of the
        // two is already only a thread's part of the time.
        let shared_ns = if has_tasks { 0 } else { taken_ns.min(stalled_ns / team_size) };
        (START_NS + self.sampled_ns / SAMPLING_PART + threads_ns + taken_ns - shared_ns)
            .min(duration_ns)
    }

    fn time_of(&self, profile: &Profile, kind: Kind, has_libomp: bool) -> u64 {
        let (cost, skipped) = (cost_of(kind), profile.skipped.unwrap_or(0));
        let dispatch_ns = if has_libomp { cost.dispatch_ns } else { 0 };
        let time_ns = |count: u64, cost| count * self.time_of_one(cost, dispatch_ns);
        time_ns(profile.count - skipped, cost.recorded) + time_ns(skipped, cost.skipped)
    }

    fn time_of_one(&self, (ns, clocks): (u64, u64), dispatch_ns: u64) -> u64 {
        let counters_ns = if self.has_counters { COUNTERS_NS } else { 0 };
        ns + dispatch_ns + counters_ns + clocks * self.clock_cost / 16
    }

    /// Under a budget, timing them takes at most a quarter of that.
    fn time_of_polls(&self, (polls, duration_ns): (u64, u64), call_ns: u64) -> u64 {
        let sampled =
            |budget: f64| polls * UNTIMED_POLL_NS + (duration_ns as f64 * budget / 4.0) as u64;
        self.budget.map_or(u64::MAX, sampled).min(polls * call_ns)
    }
}
