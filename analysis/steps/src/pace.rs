//! Reads recorded ranks in the order that keeps the fewest events waiting.

use crate::matching::Balance;
use crate::{Row, Solved, Steps};

/// Events read between two solves, over all ranks: few enough to stay in the cache.
const ROUND: usize = 2048;

impl Steps {
    /// Solves a whole recording, and emits each rank's rows in order.
    ///
    /// `read(steps, rank)` pushes a few more of that rank's actions, and returns whether it has
    /// more. The order of reading does not depend on the times, so the clocks may disagree.
    pub fn pull<E>(
        &mut self,
        read: impl FnMut(&mut Self, u32) -> Result<bool, E>,
        mut emit: impl FnMut(&Row) -> Result<(), E>,
    ) -> Result<(), E> {
        self.pull_phases(read, |phase| phase.rows.iter().try_for_each(&mut emit))
    }

    /// As [`pull`](Self::pull), but emits a phase at a time, with its messages.
    pub fn pull_phases<E>(
        &mut self,
        mut read: impl FnMut(&mut Self, u32) -> Result<bool, E>,
        mut emit: impl FnMut(Solved) -> Result<(), E>,
    ) -> Result<(), E> {
        let ranks = self.ranks();
        let least = (ROUND / ranks.max(1) as usize).max(4);
        let mut unfinished: Vec<u32> = (0..ranks).collect();
        let mut goals = vec![least; ranks as usize];
        // Each round fills every rank to one depth, so none runs ahead, unless the last was stuck.
        while !unfinished.is_empty() {
            for rank in std::mem::take(&mut unfinished) {
                let goal = std::mem::replace(&mut goals[rank as usize], least).max(least);
                let mut has_more = true;
                while has_more && self.waiting(rank) < goal {
                    has_more = read(self, rank)?;
                }
                if has_more { unfinished.push(rank) } else { self.finish(rank) }
            }
            let (before, mut failure) = (self.all_waiting(), None);
            self.solve_phases(|phase| {
                if failure.is_none() {
                    failure = emit(phase).err();
                }
            });
            failure.map_or(Ok(()), Err)?;
            if (before - self.all_waiting()) * 8 <= before {
                goals = self.deeper_goals(&unfinished);
            }
        }
        Ok(())
    }

    fn all_waiting(&self) -> usize {
        (0..self.ranks()).map(|rank| self.waiting(rank)).sum()
    }

    /// How far to read after a round that emitted little: a fixed fraction further, so that failed
    /// attempts cost a fixed fraction, but not far beyond the limit on memory.
    fn deeper_goals(&self, unfinished: &[u32]) -> Vec<usize> {
        let (total, balances) = (self.all_waiting().max(1), self.balances());
        let growth = (total / 2).min(self.most_waiting().saturating_sub(total) / 2).max(total / 32);
        let all_owed =
            balances.iter().map(|balance| balance.owes).sum::<usize>().max(growth).max(1);
        // Reading further into a rank that waits for others would not help it.
        let waits = |rank: u32| {
            let Balance { owes, is_owed, is_early } = balances[rank as usize];
            owes == 0 && (is_early || is_owed > self.waiting(rank) / 2)
        };
        let all_wait = unfinished.iter().all(|&rank| waits(rank));
        let goal = |rank| {
            if waits(rank) && !all_wait {
                return 0;
            }
            let (waiting, owes) = (self.waiting(rank), balances[rank as usize].owes);
            let share = growth * waiting.max(total / balances.len()) / total;
            // A master may need thousands of events for each one of a worker's.
            waiting + share.max(1) + growth * owes / all_owed
        };
        (0..self.ranks()).map(goal).collect()
    }
}
