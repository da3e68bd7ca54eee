//! Samples a thread's time: on a CPU, in the kernel, and preempted.
//!
//! The kernel only samples the first, unless the user is privileged. But its clock goes on in the
//! kernel, so each tick that fails to come stands for time there. Preemption is known exactly, and is
//! sampled at the same rate so that it can be placed in the same way.

use laggard_counters::{SLOW_PERIOD_NS as PERIOD_NS, Ticker};
use laggard_perf::Refusal;

use super::{Sample, What};
use crate::pipeline::absences::Absences;

/// A tick is missing once it is this late.
const LATE_NS: u64 = PERIOD_NS / 8;
/// The kernel sets a timer whenever a sampled thread gets a CPU, which takes microseconds in a virtual
/// machine. So a thread is only sampled while it does that less often than once in this time.
const SHORTEST_TURN_NS: u64 = 500_000;
/// The least time over which that is judged.
const TRIAL_NS: u64 = 100_000_000;

#[derive(Default)]
pub(crate) struct SampleClock {
    ticker: Option<Ticker>,
    /// The last tick, whether it came or not.
    last_ns: u64,
    /// Preempted time that no sample stands for yet.
    preempted_ns: u64,
    /// When the thread's turns on a CPU began to be counted, and their number.
    trial_ns: u64,
    turns: u64,
    /// Whether its turns have ever been too short, and whether they have been judged at all.
    has_paused: bool,
    is_judged: bool,
    /// In no order.
    pub fresh: Vec<Sample>,
}

impl SampleClock {
    pub fn start(&mut self, tid: u32, now_ns: u64) -> Result<(), Refusal> {
        (self.trial_ns, self.turns) = (now_ns, 0);
        self.ticker = Some(Ticker::slow(tid)?);
        self.last_ns = laggard_probe::monotonic_ns();
        Ok(())
    }

    pub fn note_turn(&mut self) {
        self.turns += 1;
    }

    pub fn note_faults(&mut self, time_ns: u64, address: u64) {
        self.fresh.push(Sample::new(time_ns, What::Faults(address)));
    }

    pub fn note_preemption(&mut self, start_ns: u64, end_ns: u64) {
        self.preempted_ns += end_ns.saturating_sub(start_ns);
        while self.preempted_ns >= PERIOD_NS {
            self.preempted_ns -= PERIOD_NS;
            self.fresh.push(Sample::new(end_ns - 1 - self.preempted_ns, What::Preempted));
        }
    }

    /// Takes the ticks so far. `absences` goes up to `known_ns`, and the thread is then on a CPU
    /// unless it has been `away_since` an earlier time.
    pub fn drain(&mut self, absences: &Absences, known_ns: u64, away_since: Option<u64>) {
        let Some(ticker) = &mut self.ticker else { return };
        let mut ticks = Vec::new();
        let drained = ticker.drain(|tick| ticks.push((tick.time_ns, tick.address)));
        let has_all = !drained.was_full && drained.lost == 0;
        let known_ns = away_since.unwrap_or(known_ns);
        for (time_ns, address) in ticks {
            if has_all {
                self.add_missing(absences, time_ns.min(known_ns));
            }
            self.fresh.push(Sample::new(time_ns, What::Running(address)));
            self.last_ns = time_ns;
        }
        match has_all {
            true => self.add_missing(absences, known_ns),
            false => self.last_ns = self.last_ns.max(known_ns),
        }
    }

    fn add_missing(&mut self, absences: &Absences, until_ns: u64) {
        let running_ns = |from_ns, to_ns| {
            let causes = absences.between(from_ns, to_ns);
            causes.work_ns + causes.faults_ns
        };
        while self.last_ns < until_ns && running_ns(self.last_ns, until_ns) >= PERIOD_NS + LATE_NS {
            let (mut early_ns, mut due_ns) = (self.last_ns + PERIOD_NS - 1, until_ns);
            while due_ns - early_ns > 1 {
                let middle_ns = early_ns.midpoint(due_ns);
                match running_ns(self.last_ns, middle_ns) >= PERIOD_NS {
                    true => due_ns = middle_ns,
                    false => early_ns = middle_ns,
                }
            }
            self.fresh.push(Sample::new(due_ns, What::Kernel));
            self.last_ns = due_ns;
        }
    }

    /// Stops or resumes the ticks, by how often the thread has been switched.
    pub fn review(&mut self, tid: u32, now_ns: u64) {
        let elapsed_ns = now_ns.saturating_sub(self.trial_ns);
        let is_restless = self.turns * SHORTEST_TURN_NS > elapsed_ns.max(TRIAL_NS);
        if is_restless {
            (self.ticker, self.has_paused) = (None, true);
        } else if elapsed_ns < TRIAL_NS {
            return;
        } else if self.ticker.is_none() && self.has_paused {
            // It was allowed before, so only the thread's end can refuse it.
            let _ = self.start(tid, now_ns);
        }
        (self.trial_ns, self.turns, self.is_judged) = (now_ns, 0, true);
    }

    /// Whether it ticks without having been reviewed, which should then happen soon.
    pub fn is_on_trial(&self) -> bool {
        self.ticker.is_some() && !self.is_judged
    }
}
