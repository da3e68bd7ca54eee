//! How much of a stretch the collector took by running on the same CPU.

use std::collections::VecDeque;

use laggard_blame::scale;
use laggard_record::{Activity, Frontier};

/// The passes remembered. A stretch that outlasts them is corrected for these alone.
const HISTORY: usize = 1024;

#[derive(Default)]
pub(crate) struct Activities {
    /// Delivered, but ahead of the slices being solved.
    future: VecDeque<Activity>,
    /// What this holds when a slice is solved depends on that slice's time, never on batching.
    past: VecDeque<Activity>,
}

impl Activities {
    pub fn push(&mut self, activity: Activity) {
        self.future.push_back(activity);
    }

    pub fn advance(&mut self, frontier: Frontier) {
        while let Some(&next) = self.future.front()
            && frontier.has_passed(next.start_ns)
        {
            self.future.pop_front();
            if self.past.len() == HISTORY {
                self.past.pop_front();
            }
            self.past.push_back(next);
        }
    }

    /// Whether some pass may have run between two times.
    pub fn overlap(&self, from_ns: u64, to_ns: u64) -> bool {
        let latest_first = self.future.iter().rev().chain(self.past.iter().rev());
        let mut since = latest_first.take_while(|pass| pass.start_ns + pass.duration_ns > from_ns);
        since.any(|pass| pass.start_ns < to_ns)
    }

    /// The collector's CPU time on `cpu` between two times.
    pub fn busy_ns(&self, cpu: Option<u16>, from_ns: u64, to_ns: u64) -> u64 {
        Self::busy_in(self.past.iter().rev(), cpu, from_ns, to_ns)
    }

    /// The same by every pass so far, for calls, which may be released ahead of the frontier.
    pub fn busy_so_far_ns(&self, cpu: Option<u16>, from_ns: u64, to_ns: u64) -> u64 {
        Self::busy_in(self.past.iter().chain(&self.future).rev(), cpu, from_ns, to_ns)
    }

    /// When the last pass so far ended.
    pub fn last_end_ns(&self) -> u64 {
        self.future.back().or(self.past.back()).map_or(0, |pass| pass.start_ns + pass.duration_ns)
    }

    fn busy_in<'a>(
        newest_first: impl Iterator<Item = &'a Activity>,
        cpu: Option<u16>,
        from_ns: u64,
        to_ns: u64,
    ) -> u64 {
        let end_ns = |pass: &Activity| pass.start_ns + pass.duration_ns;
        newest_first
            .take_while(|pass| end_ns(pass) > from_ns)
            .filter(|pass| cpu.is_some() && pass.cpu == cpu)
            .map(|pass| {
                let overlap_ns = end_ns(pass).min(to_ns).saturating_sub(pass.start_ns.max(from_ns));
                scale(pass.busy_ns.min(pass.duration_ns), overlap_ns, pass.duration_ns)
            })
            .sum()
    }
}
