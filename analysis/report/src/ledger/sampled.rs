//! What one process's samples say of its time, without asking which functions they fell in.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{BINDINGS, Binding, HOT_SPOTS, HotSpot, PENDING};
use laggard_record::{ContextId, FAULT_NS, Module, TimelineId, is_openmp, is_runtime};

use super::Times;
use crate::add;

/// The kernel's own count of its time goes in such steps.
const STEP_NS: u64 = 10_000_000;
/// A loop that spins has few instructions. So if its time matters, they are among so many of the hottest.
const HOTTEST: usize = 48;

/// A time of each thread.
#[derive(Clone, Copy, Default)]
pub struct ByThread {
    pub total_ns: u64,
    pub most_ns: u64,
}

impl ByThread {
    fn add(&mut self, ns: u64) {
        add(&mut self.total_ns, ns);
        self.most_ns = self.most_ns.max(ns);
    }
}

#[derive(Clone, Default)]
pub struct Sampled {
    /// In the kernel on the program's behalf, and the main thread's part of that outside teams.
    pub kernel: ByThread,
    pub serial_kernel_ns: u64,
    /// Outside MPI.
    pub faults: u64,
    /// While there was work to do.
    pub preempted: ByThread,
    pub preempted_in_mpi_ns: u64,
    /// At barriers, or in stretches that were not recorded.
    pub preempted_between_ns: u64,
    /// In OpenMP's or MPI's own code, outside recorded calls.
    pub runtime_ns: u64,
    /// The part of that in OpenMP's runtime and in recorded stretches, by the barriers that end those.
    pub dispatch_ns: BTreeMap<ContextId, u64>,
    /// The program's instructions that took most of the recorded stretches, by module and address.
    pub hottest: Vec<((u32, u64), u64)>,
    /// The main thread's time asleep.
    pub asleep_ns: u64,
    /// The most that the main thread can have been awake in serial code.
    pub serial_awake_ns: Option<u64>,
    /// The most that the main thread can have spent in serial code. `None` without samples.
    pub most_serial_ns: Option<u64>,
}

#[derive(Default)]
struct Thread {
    /// Each of these by whether it was in a recorded stretch.
    kernel_ns: [u64; 2],
    preempted_ns: [u64; 2],
    faults: u64,
    /// In the program's code, and in no recorded stretch.
    unplaced_ns: u64,
    /// Running in a recorded stretch, a call or a runtime.
    placed_ns: u64,
    all_ns: u64,
}

impl Sampled {
    pub fn read(run: &Run, times: &Times, modules: &[Module]) -> Result<Self> {
        let (process, has_teams) = (&*times.process, times.threads > 1);
        let runtimes: HashSet<u32> =
            modules.iter().filter(|it| is_runtime(&it.path)).map(|it| it.module).collect();
        let openmp: HashSet<u32> =
            modules.iter().filter(|it| is_openmp(&it.path)).map(|it| it.module).collect();
        let (mut sampled, mut threads) = (Self::default(), BTreeMap::<TimelineId, Thread>::new());
        // A call that never ended, as in a hang, has not claimed its samples.
        let is_stuck = !run.read(&PENDING, process)?.is_empty();
        let mut by_code: BTreeMap<(u32, u64), u64> = BTreeMap::new();
        for mut spot in run.read(&HOT_SPOTS, process)? {
            spot.is_in_call |= is_stuck && spot.call.is_none() && spot.thread.is_none();
            let is_runtime = spot.module.is_some_and(|module| runtimes.contains(&module));
            let is_dispatch =
                spot.thread.is_some() && spot.module.is_some_and(|it| openmp.contains(&it));
            if let Some(barrier) = spot.barrier.filter(|_| is_dispatch) {
                add(sampled.dispatch_ns.entry(barrier).or_default(), spot.running_ns);
            }
            let is_in_team = has_teams && spot.is_in_team() && !is_runtime;
            if let Some(code) = spot.module.zip(spot.address).filter(|_| is_in_team) {
                add(by_code.entry(code).or_default(), spot.running_ns);
            }
            sampled.add_spot(threads.entry(spot.timeline).or_default(), &spot, is_runtime);
        }
        let mut by_code = Vec::from_iter(by_code);
        by_code.sort_by_key(|&(_, ns)| Reverse(ns));
        sampled.hottest = by_code.iter().take(HOTTEST).copied().collect();
        let bindings = run.read(&BINDINGS, process)?;
        if let Some(Binding { running_ns: Some(running_ns), queued_ns, start_ns, end_ns, .. }) =
            bindings.iter().find(|it| it.timeline.0 == 0)
        {
            let elsewhere_ns = threads.get(&TimelineId(0)).map_or(0, |main| main.placed_ns);
            let awake_ns = running_ns.saturating_add(queued_ns.unwrap_or(0));
            sampled.serial_awake_ns = Some(awake_ns.saturating_sub(elsewhere_ns));
            sampled.asleep_ns = end_ns.saturating_sub(*start_ns).saturating_sub(awake_ns);
        }
        let may_yield = has_teams || times.has_polls || bindings.len() > 1;
        for row in &bindings {
            let Some((system_ns, faults)) = row.system_ns.zip(row.faults) else { continue };
            match threads.get(&row.timeline) {
                Some(thread) => sampled.add_kernel(row.timeline, thread, system_ns, may_yield),
                None if threads.is_empty() => {
                    sampled.kernel.add(system_ns.min(faults.saturating_mul(FAULT_NS)));
                    add(&mut sampled.faults, faults);
                }
                None => {}
            }
        }
        for (timeline, thread) in &threads {
            let [between_ns, in_stretch_ns] = thread.preempted_ns;
            let is_working_between = !has_teams || timeline.0 == 0;
            sampled.preempted.add(in_stretch_ns.saturating_add(if is_working_between {
                between_ns
            } else {
                0
            }));
            add(&mut sampled.preempted_between_ns, if has_teams { between_ns } else { 0 });
        }
        sampled.most_serial_ns = most_serial_ns(&threads, times.duration_ns);
        Ok(sampled)
    }

    fn add_spot(&mut self, thread: &mut Thread, spot: &HotSpot, is_runtime: bool) {
        [spot.running_ns, spot.kernel_ns, spot.preempted_ns]
            .into_iter()
            .for_each(|ns| add(&mut thread.all_ns, ns));
        if spot.is_in_call || spot.thread.is_some() || is_runtime {
            add(&mut thread.placed_ns, spot.running_ns);
        }
        if spot.is_in_call {
            return add(&mut self.preempted_in_mpi_ns, spot.preempted_ns);
        }
        let place = usize::from(spot.thread.is_some());
        add(&mut thread.preempted_ns[place], spot.preempted_ns);
        // MPI's start faults in much, and is no part of the run.
        if spot.call.is_some() || spot.thread.is_some() || !is_runtime {
            add(&mut thread.faults, spot.faults);
        }
        add(&mut thread.kernel_ns[place], spot.kernel_ns);
        match is_runtime {
            true => add(&mut self.runtime_ns, spot.running_ns),
            false if spot.thread.is_none() => add(&mut thread.unplaced_ns, spot.running_ns),
            false => {}
        }
    }

    /// A thread that waits for another may yield its CPU over and over, which is time in the kernel too.
    /// If so, only as much counts outside recorded stretches as its faults can explain.
    fn add_kernel(
        &mut self,
        timeline: TimelineId,
        thread: &Thread,
        system_ns: u64,
        may_yield: bool,
    ) {
        let [between_ns, in_stretch_ns] = thread.kernel_ns;
        let explicable_ns = thread.faults.saturating_mul(FAULT_NS).saturating_sub(in_stretch_ns);
        let between_ns = if may_yield { between_ns.min(explicable_ns) } else { between_ns };
        // Time that a hypervisor took gives no samples either.
        let kernel_ns =
            in_stretch_ns.saturating_add(between_ns).min(system_ns.saturating_add(STEP_NS));
        self.kernel.add(kernel_ns);
        add(&mut self.faults, thread.faults);
        if timeline.0 == 0 {
            self.serial_kernel_ns = between_ns.min(kernel_ns);
        }
    }
}

/// Parallel work in stretches that were not recorded is in the other threads' samples as well.
fn most_serial_ns(threads: &BTreeMap<TimelineId, Thread>, duration_ns: u64) -> Option<u64> {
    let main = threads.get(&TimelineId(0))?;
    let others =
        threads.iter().filter(|(timeline, _)| timeline.0 > 0).map(|(_, it)| it.unplaced_ns);
    let parallel_ns = others.fold(0, u64::saturating_add) / (threads.len() as u64 - 1).max(1);
    let elsewhere =
        [duration_ns.saturating_sub(main.all_ns), main.kernel_ns[0], main.preempted_ns[0]];
    Some(
        elsewhere
            .into_iter()
            .fold(main.unplaced_ns.saturating_sub(parallel_ns), u64::saturating_add),
    )
}
