//! One thread's time off its CPU or in page faults, summed so that any period can be asked for.

use std::collections::VecDeque;

use laggard_record::Causes;

/// Past this, the older half are merged in pairs.
const MAX_PERIODS: usize = 2048;

pub(crate) const PREEMPTED: usize = 0;
pub(crate) const BLOCKED: usize = 1;
pub(crate) const FAULTS: usize = 2;
pub(crate) const UNSEEN: usize = 3;

/// Signed, since the scheduler's totals book a wait only once it is over.
pub(crate) type Amounts = [i64; 4];

#[derive(Clone, Copy)]
struct Period {
    start_ns: u64,
    end_ns: u64,
    /// Whether its amounts lie evenly over it. Otherwise a part of it is unknown.
    is_even: bool,
    /// Of all periods before it.
    before: Amounts,
}

/// Between its periods, the thread was working.
pub(crate) struct Absences {
    periods: VecDeque<Period>,
    total: Amounts,
    /// Nothing is known before this.
    first_ns: u64,
}

impl Absences {
    pub fn since(first_ns: u64) -> Self {
        Self { periods: VecDeque::new(), total: [0; 4], first_ns }
    }

    /// Adds a period that is all of one sort.
    pub fn add_whole(&mut self, sort: usize, start_ns: u64, end_ns: u64) {
        let start_ns = self.not_before_last(start_ns).min(end_ns);
        self.add(
            start_ns,
            end_ns,
            true,
            std::array::from_fn(|at| if at == sort { (end_ns - start_ns) as i64 } else { 0 }),
        );
    }

    pub fn add(&mut self, start_ns: u64, end_ns: u64, is_even: bool, amounts: Amounts) {
        if self.periods.len() == MAX_PERIODS {
            for at in 0..MAX_PERIODS / 4 {
                let (first, second) = (self.periods[2 * at], self.periods[2 * at + 1]);
                self.periods[at] = Period { end_ns: second.end_ns, is_even: false, ..first };
            }
            self.periods.drain(MAX_PERIODS / 4..MAX_PERIODS / 2);
        }
        let start_ns = self.not_before_last(start_ns);
        self.periods.push_back(Period {
            start_ns,
            end_ns: end_ns.max(start_ns),
            is_even,
            before: self.total,
        });
        self.total = std::array::from_fn(|at| self.total[at] + amounts[at]);
    }

    fn not_before_last(&self, time_ns: u64) -> u64 {
        time_ns.max(self.periods.back().map_or(self.first_ns, |last| last.end_ns))
    }

    /// All its time off the CPU so far.
    pub fn away_ns(&self) -> i64 {
        self.total[PREEMPTED] + self.total[BLOCKED]
    }

    /// Most questions are about the last few periods.
    fn first_ending_after(&self, time_ns: u64) -> usize {
        let is_over = |period: &Period| period.end_ns <= time_ns;
        match self.periods.iter().rev().take(4).position(is_over) {
            Some(later) => self.periods.len() - later,
            None => self.periods.partition_point(is_over),
        }
    }

    /// The amounts up to a time. Within an uneven period, that time first moves to its end or, if
    /// not `forwards`, its start.
    fn up_to(&self, time_ns: u64, forwards: bool) -> (u64, Amounts) {
        if self.periods.back().is_none_or(|last| last.end_ns <= time_ns) {
            return (time_ns, self.total);
        }
        let at = self.first_ending_after(time_ns);
        let Period { start_ns, end_ns, is_even, before } = self.periods[at];
        let after = self.periods.get(at + 1).map_or(self.total, |next| next.before);
        match (time_ns <= start_ns, is_even, forwards) {
            (true, ..) => (time_ns, before),
            (_, true, _) => {
                let part = (time_ns - start_ns) as f64 / (end_ns - start_ns) as f64;
                (
                    time_ns,
                    std::array::from_fn(|at| {
                        before[at] + ((after[at] - before[at]) as f64 * part) as i64
                    }),
                )
            }
            (.., true) => (end_ns, after),
            (.., false) => (start_ns, before),
        }
    }

    pub fn between(&self, from_ns: u64, to_ns: u64) -> Causes {
        let at = self.first_ending_after(from_ns);
        if from_ns >= self.first_ns
            && self.periods.get(at).is_none_or(|next| to_ns <= next.start_ns)
        {
            return Causes { work_ns: to_ns.saturating_sub(from_ns), ..Causes::default() };
        }
        let ((from_ns, before), (to_ns, after)) =
            (self.up_to(from_ns.max(self.first_ns), true), self.up_to(to_ns, false));
        let mut left_ns = to_ns.saturating_sub(from_ns);
        let [_, preempted_ns, blocked_ns, faults_ns] =
            [UNSEEN, PREEMPTED, BLOCKED, FAULTS].map(|sort| {
                let ns = ((after[sort] - before[sort]).max(0) as u64).min(left_ns);
                left_ns -= ns;
                ns
            });
        Causes { work_ns: left_ns, preempted_ns, blocked_ns, faults_ns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_periods_are_cut_and_coarse_ones_count_only_whole() {
        let mut absences = Absences::since(100);
        absences.add_whole(BLOCKED, 200, 300);
        absences.add(400, 500, false, [60, 0, 0, 0]);
        absences.add_whole(UNSEEN, 600, 700);
        assert_eq!(absences.between(0, 250).parts(), [100, 0, 50, 0]);
        assert_eq!(absences.between(250, 550).parts(), [190, 60, 50, 0]);
        assert_eq!(absences.between(300, 450).parts(), [100, 0, 0, 0]);
        assert_eq!(absences.between(420, 480).parts(), [0; 4]);
        assert_eq!(absences.between(550, 800).parts(), [150, 0, 0, 0]);
    }

    #[test]
    fn a_long_stretch_keeps_its_sum_in_bounded_memory() {
        let mut absences = Absences::since(0);
        (0..100_000).for_each(|at| absences.add_whole(PREEMPTED, at * 10, at * 10 + 3));
        assert_eq!(absences.between(0, 1_000_000).parts(), [700_000, 300_000, 0, 0]);
        assert!(absences.periods.len() <= MAX_PERIODS);
    }
}
