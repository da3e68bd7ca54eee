//! A thread's page faults: each of them while that is cheap, and one in several during a storm.
//!
//! A sample adds about a microsecond to its fault. A huge page takes only one, so thinning them
//! always would miss whole arrays.

use laggard_perf::{Record, Refusal, Ring, abi};

/// A prime, so as not to keep step with a loop that fills several arrays.
const THINNED: u64 = 13;
const RING_BYTES: usize = 128 << 10;
/// The faults that may be sampled in full at once, and the most that a thread can owe.
const ALLOWANCE: i64 = 8192;
const MAX_DEBT: i64 = 2048;
/// The time in which the allowance grows by one, which keeps the cost near 1%.
const REFILL_NS: u64 = 100_000;

pub(crate) struct Fault {
    pub instruction: u64,
    pub time_ns: u64,
    pub address: u64,
    pub cpu: u64,
    /// The faults before it that were not sampled.
    pub skipped: u16,
}

/// Decides when every fault is worth its sample.
struct Allowance {
    left: i64,
    since_ns: u64,
}

impl Allowance {
    /// Takes the faults since the last call, and says whether to sample the next ones in full.
    fn allows(&mut self, faults: u64, were_sampled: bool, now_ns: u64) -> bool {
        let earned = now_ns.saturating_sub(self.since_ns) / REFILL_NS;
        self.since_ns += earned * REFILL_NS;
        let spent = if were_sampled { faults } else { 0 };
        self.left = (self.left + earned as i64 - spent as i64).clamp(-MAX_DEBT, ALLOWANCE);
        self.left >= 0 && (were_sampled || faults < earned)
    }
}

pub(crate) struct Faults {
    tid: u32,
    thinned: Ring,
    each: Option<Ring>,
    allowance: Allowance,
}

/// Its samples are: instruction, time, address and CPU.
fn open(tid: u32, period: u64) -> Result<Ring, Refusal> {
    let mut event = crate::sampler::software(abi::PERF_COUNT_SW_PAGE_FAULTS, abi::PERF_SAMPLE_ADDR);
    event.sample_period = period;
    Ring::open(&event, tid, RING_BYTES)
}

fn decode(record: Record, skipped: u16) -> Option<Fault> {
    let [instruction, time_ns, address, cpu] = *record.words else { return None };
    Some(Fault { instruction, time_ns, address, cpu, skipped })
}

impl Faults {
    pub fn open(tid: u32, now_ns: u64) -> Result<Self, Refusal> {
        let (thinned, allowance) =
            (open(tid, THINNED)?, Allowance { left: ALLOWANCE, since_ns: now_ns });
        Ok(Self { tid, thinned, each: open(tid, 1).ok(), allowance })
    }

    /// Hands over the new samples, and returns how many faults were lost.
    pub fn drain(&mut self, now_ns: u64, mut take: impl FnMut(Fault)) -> u64 {
        // The thinned samples add nothing until the other ring has filled.
        let mut whole_until_ns = 0;
        if let Some(each) = &mut self.each {
            let drained = each.drain(|record| {
                if let Some(fault) =
                    decode(record, 0).filter(|_| record.kind == abi::PERF_RECORD_SAMPLE)
                {
                    whole_until_ns = fault.time_ns;
                    take(fault);
                }
            });
            whole_until_ns = if drained.was_full { whole_until_ns } else { u64::MAX };
        }
        let mut seen = 0;
        let lost = self.thinned.samples(|record| {
            seen += 1;
            let fault = decode(record, THINNED as u16 - 1);
            fault.filter(|it| it.time_ns > whole_until_ns).into_iter().for_each(&mut take);
        });
        if !self.allowance.allows((seen + lost) * THINNED, self.each.is_some(), now_ns) {
            self.each = None;
        } else if self.each.is_none() {
            self.each = open(self.tid, 1).ok();
            self.allowance.left = if self.each.is_some() { self.allowance.left } else { -MAX_DEBT };
        }
        lost * THINNED
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each pass of 20 ms, whether its faults were sampled in full.
    fn passes(faults: &[u64]) -> Vec<bool> {
        let (mut allowance, mut is_full) = (Allowance { left: ALLOWANCE, since_ns: 0 }, true);
        let pass = |(faults, at): (&u64, u64)| {
            let next = allowance.allows(*faults, is_full, at * 20_000_000);
            std::mem::replace(&mut is_full, next)
        };
        faults.iter().zip(1..).map(pass).collect()
    }

    #[test]
    fn a_storm_is_thinned_and_what_follows_a_calm_is_not() {
        assert!(passes(&[150; 1000]).iter().all(|&is_full| is_full));
        let storm = passes(&[&[5000; 50][..], &[0, 8]].concat());
        assert_eq!(storm, [&[true; 2][..], &[false; 49], &[true]].concat());
    }
}
