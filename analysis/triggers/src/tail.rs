//! The upper tail of a recurring time, at the cost of a comparison for each.
//!
//! Occurrences come in blocks, and the usual time is the median of the last five blocks' longest.
//! That is about the 98th percentile. It forgets after three blocks, and a spike spoils only one.

use laggard_record::Leaf;

use crate::Excess;
use crate::windows::Period;

const BLOCKS: usize = 5;
const BLOCK: u32 = 32;
/// So many anomalies end a block, so that a lasting change soon becomes usual.
const MOST_ANOMALIES: u32 = 8;

#[derive(Clone)]
pub(crate) struct Tail {
    limit_ns: u64,
    peak_ns: u64,
    /// The end of the last occurrence that was counted. Other threads' at the same time are not.
    counted_ns: u64,
    left: u32,
    past: Box<Past>,
}

#[derive(Clone, Default)]
struct Past {
    /// `None` if nothing is judged.
    rule: Option<Excess>,
    first_size: u32,
    blocks: usize,
    peaks_ns: [u64; BLOCKS],
    usual_ns: u64,
    began_ns: u64,
    /// The length of the last two blocks, and their occurrences.
    lengths: [(u64, u32); 2],
    anomalies: u32,
    /// The latest to be found, which come in order only within a thread.
    flagged: [Period; 4],
}

impl Past {
    fn size(&self) -> u32 {
        if self.blocks < BLOCKS { self.first_size } else { BLOCK }
    }
}

impl Tail {
    pub fn new(rule: Option<Excess>, warmup: usize) -> Self {
        let left = warmup.div_ceil(BLOCKS).max(1) as u32;
        let past = Box::new(Past { rule, first_size: left, ..Past::default() });
        Self { limit_ns: u64::MAX, peak_ns: 0, counted_ns: 0, left, past }
    }

    /// Takes the value of an occurrence. If it is an anomaly, returns the usual one.
    #[inline(always)]
    pub fn see(&mut self, value_ns: u64, when: Period) -> Option<u64> {
        if value_ns > self.limit_ns {
            return self.flag(value_ns, when);
        }
        self.learn(value_ns, when);
        None
    }

    /// Takes the first leaves that are of one context, up to an anomaly or the end of a block, and
    /// returns their number. It works on copies, which stay in registers.
    #[inline(always)]
    pub fn see_plain(&mut self, leaves: &[Leaf]) -> usize {
        let Self { limit_ns, mut peak_ns, mut counted_ns, mut left, .. } = *self;
        let mut taken = 0;
        while let Some(&Leaf { context, start_ns, duration_ns, .. }) = leaves.get(taken)
            && context == leaves[0].context
            && duration_ns <= limit_ns
            && left > 1
        {
            (peak_ns, taken) = (peak_ns.max(duration_ns), taken + 1);
            if start_ns >= counted_ns {
                (counted_ns, left) = (start_ns + duration_ns, left - 1);
            }
        }
        (self.peak_ns, self.counted_ns, self.left) = (peak_ns, counted_ns, left);
        taken
    }

    #[inline(always)]
    fn learn(&mut self, value_ns: u64, (start_ns, end_ns): Period) {
        self.peak_ns = self.peak_ns.max(value_ns);
        if start_ns >= self.counted_ns {
            (self.counted_ns, self.left) = (end_ns, self.left - 1);
            if self.left == 0 {
                self.end_block();
            }
        }
    }

    #[cold]
    fn flag(&mut self, value_ns: u64, when: Period) -> Option<u64> {
        // Threads that were held up together are one anomaly.
        let shared_ns = |it: &Period| it.1.min(when.1).saturating_sub(it.0.max(when.0));
        if self.past.flagged.iter().any(|it| shared_ns(it) > when.1.saturating_sub(when.0) / 2) {
            return None;
        }
        let usual_ns = self.past.usual_ns;
        self.past.flagged.rotate_right(1);
        self.past.flagged[0] = when;
        self.past.anomalies += 1;
        self.learn(value_ns, when);
        if self.past.anomalies == MOST_ANOMALIES {
            self.end_block();
        }
        Some(usual_ns)
    }

    #[inline(never)]
    fn end_block(&mut self) {
        let past = &mut *self.past;
        past.lengths[past.blocks % 2] = (self.counted_ns - past.began_ns, past.size() - self.left);
        past.peaks_ns[past.blocks % BLOCKS] = std::mem::take(&mut self.peak_ns);
        (past.blocks, past.began_ns, past.anomalies) = (past.blocks + 1, self.counted_ns, 0);
        self.left = past.size();
        if past.blocks >= BLOCKS {
            past.usual_ns = median(past.peaks_ns);
            if let Some(Excess { factor, least_ns }) = past.rule {
                let multiple_ns = (past.usual_ns as f64 * factor) as u64;
                self.limit_ns = multiple_ns.max(past.usual_ns.saturating_add(least_ns));
            }
        }
    }

    /// The time from one occurrence to the next, once that is known.
    pub fn period_ns(&self) -> Option<u64> {
        let [a, b] = self.past.lengths.map(|(ns, count)| ns / u64::from(count.max(1)));
        (self.past.blocks > 2).then_some(a.min(b))
    }

    /// The same, if it still recurs and takes a good part of the time.
    pub fn busy_period_ns(&self, now_ns: u64) -> Option<u64> {
        let longest_ns = self.past.peaks_ns[self.past.blocks.checked_sub(1)? % BLOCKS];
        self.period_ns().filter(|&period_ns| {
            let silence_ns = period_ns.saturating_mul(BLOCK.into()).max(5_000_000_000);
            longest_ns >= period_ns / 4 && now_ns.saturating_sub(self.counted_ns) <= silence_ns
        })
    }
}

/// Without branches, which would mostly be mispredicted.
fn median([a, b, c, d, e]: [u64; BLOCKS]) -> u64 {
    let (low, high) = (a.min(b).max(c.min(d)), a.max(b).min(c.max(d)));
    low.min(high).max(low.max(high).min(e))
}
