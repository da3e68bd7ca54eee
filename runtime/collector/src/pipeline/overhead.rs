//! What Laggard has added to a process's run time. It is an estimate, since nobody can run it twice.
//!
//! The threads' part is their events times the cost of each. The collector's is its CPU time, where it
//! had no CPU to itself. `make bench ONLY=estimate` sets the sum against paired runs.

use laggard_probe::{monotonic_ns, registry, ticks};
use laggard_record::{Context, ContextId, Kind, Profile};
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
const COUNTERS_NS: u64 = 2500;
/// Giving a thread its ring and its collector.
const START_NS: u64 = 700_000;

pub(crate) struct Overhead {
    /// In 16ths of a nanosecond.
    clock_cost: u64,
    has_counters: bool,
    /// The collector's CPU time that the application would have used.
    pub taken_ns: u64,
}

impl Overhead {
    pub fn new(has_counters: bool) -> Self {
        let time_of_readings = || {
            let start_ns = monotonic_ns();
            (0..256).for_each(|_| _ = std::hint::black_box(ticks()));
            (monotonic_ns() - start_ns) * 16 / 256
        };
        let clock_cost = (0..3).map(|_| time_of_readings()).min().unwrap_or(0);
        Self { clock_cost, has_counters, taken_ns: 0 }
    }

    /// `stalled_ns` is all threads' waiting for room in their rings.
    pub fn total_ns(&self, analysis: &Analysis, stalled_ns: u64, duration_ns: u64) -> u64 {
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
        let side_by_side = (outermost_ns + duration_ns / 2) / duration_ns.max(1);
        // A team waits for a thread that the collector has displaced, unless others take its tasks.
        let taken_ns = self.taken_ns / if has_tasks { team_size } else { 1 };
        let threads_ns = (in_teams_ns + stalled_ns) / team_size + outside_ns / side_by_side.max(1);
        // With room in the ring to wait for, the threads wait while the collector works.
        let shared_ns = taken_ns.min(stalled_ns / team_size);
        (START_NS + threads_ns + taken_ns - shared_ns).min(duration_ns)
    }

    fn time_of(&self, profile: &Profile, kind: Kind, has_libomp: bool) -> u64 {
        let (cost, skipped) = (cost_of(kind), profile.skipped.unwrap_or(0));
        let always_ns = if has_libomp { cost.dispatch_ns } else { 0 }
            + if self.has_counters { COUNTERS_NS } else { 0 };
        let time_ns = |count: u64, (ns, clocks): (u64, u64)| {
            count * ((ns + always_ns) * 16 + clocks * self.clock_cost) / 16
        };
        time_ns(profile.count - skipped, cost.recorded) + time_ns(skipped, cost.skipped)
    }
}
