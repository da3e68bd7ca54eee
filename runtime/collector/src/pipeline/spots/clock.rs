//! Samples a thread's time: on a CPU, in the kernel, and preempted.
//!
//! The kernel only samples the first, unless the user is privileged. But its clock goes on in the
//! kernel, so each tick that fails to come stands for time there. Preemption is known exactly, and is
//! sampled at the same rate so that it can be placed in the same way.

use laggard_counters::{SLOW_PERIOD_NS as PERIOD_NS, Ticker};
use laggard_perf::Refusal;

use super::pace::{Activity, Pace, Peers, next_look_ns};
use super::{Sample, What};
use crate::pipeline::absences::Absences;

/// A thread that starts MPI sleeps often for a while, and mostly no longer than so many trials.
const FIRST_TRIALS: u64 = 8;
/// A tick is missing once it is this late.
const LATE_NS: u64 = PERIOD_NS / 8;

#[derive(Default)]
pub(crate) struct SampleClock {
    /// With the periods that one tick stands for.
    ticker: Option<(Ticker, u32)>,
    /// The last tick, whether it came or not.
    last_ns: u64,
    /// Preempted time that no sample stands for yet.
    preempted_ns: u64,
    /// As it was last judged, and when that was.
    pace: Option<Pace>,
    judged_ns: u64,
    trials: u64,
    /// Since then.
    pub activity: Activity,
    /// The time that all its ticks stand for.
    sampled_ns: u64,
    /// The time in which they would have cost the run as much at the full rate, and the periods that one adds to that.
    pub full_rate_ns: u64,
    costed_periods: u64,
    /// In no order.
    pub fresh: Vec<Sample>,
}

impl SampleClock {
    pub fn start(&mut self, tid: u32, periods: u32) -> Result<(), Refusal> {
        self.ticker = None;
        self.ticker = Some((Ticker::slow(tid, periods)?, periods));
        self.last_ns = laggard_probe::monotonic_ns();
        (self.judged_ns, self.activity) = (self.last_ns, Activity::default());
        Ok(())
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
        let Some((ticker, weight)) =
            self.ticker.as_mut().map(|(ticker, periods)| (ticker, *periods))
        else {
            return;
        };
        let mut ticks = Vec::new();
        let drained = ticker.drain(|tick| ticks.push((tick.time_ns, tick.address)));
        self.sampled_ns += ticks.len() as u64 * u64::from(weight) * PERIOD_NS;
        self.full_rate_ns += ticks.len() as u64 * self.costed_periods.max(1) * PERIOD_NS;
        let has_all = !drained.was_full && drained.lost == 0;
        let known_ns = away_since.unwrap_or(known_ns);
        for (time_ns, address) in ticks {
            if has_all {
                self.add_missing(absences, time_ns.min(known_ns), weight);
            }
            self.fresh.push(Sample { weight, ..Sample::new(time_ns, What::Running(address)) });
            self.last_ns = time_ns;
        }
        match has_all {
            true => self.add_missing(absences, known_ns, weight),
            false => self.last_ns = self.last_ns.max(known_ns),
        }
    }

    fn add_missing(&mut self, absences: &Absences, until_ns: u64, weight: u32) {
        let period_ns = PERIOD_NS * u64::from(weight);
        let running_ns = |from_ns, to_ns| {
            let causes = absences.between(from_ns, to_ns);
            causes.work_ns + causes.faults_ns
        };
        while self.last_ns < until_ns && running_ns(self.last_ns, until_ns) >= period_ns + LATE_NS {
            let (mut early_ns, mut due_ns) = (self.last_ns + period_ns - 1, until_ns);
            while due_ns - early_ns > 1 {
                let middle_ns = early_ns.midpoint(due_ns);
                match running_ns(self.last_ns, middle_ns) >= period_ns {
                    true => due_ns = middle_ns,
                    false => early_ns = middle_ns,
                }
            }
            self.fresh.push(Sample { weight, ..Sample::new(due_ns, What::Kernel) });
            self.last_ns = due_ns;
        }
    }

    /// Suits the ticks to what the thread has been doing.
    pub fn review(&mut self, tid: u32, now_ns: u64, peers: Peers) {
        let is_allowed = self.ticker.is_some() || self.pace.is_some();
        let elapsed_ns = now_ns.saturating_sub(self.judged_ns);
        let Some(pace) =
            self.activity.pace(elapsed_ns, self.sampled_ns, peers).filter(|_| is_allowed)
        else {
            return;
        };
        self.trials += 1;
        self.costed_periods = self.activity.periods_for(peers, elapsed_ns);
        (self.pace, self.judged_ns, self.activity) = (Some(pace), now_ns, Activity::default());
        match (pace, &self.ticker) {
            (Pace::Stopped, _) => self.ticker = None,
            (Pace::Every(wanted), Some((_, periods))) if wanted == *periods => {}
            // It was allowed before, so only the thread's end can refuse it.
            (Pace::Every(wanted), _) => _ = self.start(tid, wanted),
        }
    }

    /// When it should next be reviewed, if that cannot wait for a pass that has other work.
    pub fn review_due_ns(&self, now_ns: u64) -> Option<u64> {
        let is_on_trial = match self.pace {
            None => self.ticker.is_some(),
            Some(pace) => pace == Pace::Stopped && self.trials < FIRST_TRIALS,
        };
        is_on_trial.then(|| self.judged_ns + next_look_ns(now_ns.saturating_sub(self.judged_ns)))
    }
}
