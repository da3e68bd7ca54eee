//! Leaves a rank's pauses out of the comparison. A call in one only keeps the places of its messages, as
//! one that was lost does.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{PAUSES, Pause};
use laggard_origins::{Call, End};
use laggard_record::Operation;
use laggard_run::ranks::Rank;

#[derive(Default)]
pub struct Pauses {
    /// The times at which they begin and end, in turn; and how many of those the calls have passed.
    changes: Vec<u64>,
    passed: usize,
    /// The ends that were made to look lost.
    pub left_out: u64,
}

impl Pauses {
    /// Takes those that the rank has had so far.
    pub fn read(&mut self, run: &Run, rank: &Rank) -> Result<()> {
        if rank.row.paused_ns.is_some() {
            let rows = run.rows(&PAUSES, &rank.process)?;
            self.changes = rows
                .map(|row| row.map(|Pause { time_ns, .. }| time_ns))
                .collect::<Result<_, _>>()?;
        }
        Ok(())
    }

    /// Moves on to a call that starts at this time. Returns whether a pause has ended just before it, so
    /// that the computation before it is not whole.
    #[inline]
    pub fn reach(&mut self, start_ns: u64) -> bool {
        let pauses_before = self.passed / 2;
        while self.changes.get(self.passed).is_some_and(|&time_ns| time_ns <= start_ns) {
            self.passed += 1;
        }
        self.passed / 2 > pauses_before
    }

    /// The call that was reached, as the analysis is to see it.
    #[inline]
    pub fn apply(&mut self, call: &mut Call) {
        if self.passed % 2 == 1 && call.lost == 0 {
            self.leave_out(call);
        }
    }

    #[cold]
    fn leave_out(&mut self, call: &mut Call) {
        call.ends.retain(|&mut End { operation, .. }| {
            matches!(operation, Operation::Send | Operation::Receive) || operation.is_collective()
        });
        self.left_out += call.ends.len() as u64;
        call.lost = 1;
    }
}
