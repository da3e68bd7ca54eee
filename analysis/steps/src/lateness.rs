//! Lateness within a phase, and then across phases once no more can reach its steps.

use std::collections::{BTreeMap, VecDeque};

use crate::{Row, Solved};

/// The earliest entry and exit at a step.
type Earliest = (i64, i64);
const NEVER: Earliest = (i64::MAX, i64::MAX);

/// A phase whose steps are known.
pub(crate) struct Phase {
    /// By rank, and then in order.
    pub rows: Vec<Row>,
    /// Each message's send and receive, as places in `rows`.
    pub messages: Vec<(u32, u32)>,
    pub first_step: u64,
    pub last_step: u64,
}

fn lower(earliest: &mut Earliest, row: &Row) {
    *earliest = (earliest.0.min(row.enter), earliest.1.min(row.exit));
}

impl Phase {
    /// `last_lateness` is that of each rank's previous event, and is brought up to date.
    pub fn measure(&mut self, last_lateness: &mut [u64], earliest: &mut Vec<Earliest>) {
        let place = |row: &Row| ((row.step - self.first_step) / 2) as usize;
        earliest.clear();
        earliest.resize(((self.last_step - self.first_step) / 2 + 1) as usize, NEVER);
        self.rows.iter().for_each(|row| lower(&mut earliest[place(row)], row));
        for row in &mut self.rows {
            let (enter, exit) = earliest[place(row)];
            (row.lateness, row.compute_lateness) =
                (row.exit.abs_diff(exit), row.enter.abs_diff(enter));
            row.diff_lateness = row.lateness.saturating_sub(row.compute_lateness);
            let before = std::mem::replace(&mut last_lateness[row.rank as usize], row.lateness);
            row.compute_diff_lateness = row.compute_lateness.saturating_sub(before);
        }
        self.discount_senders(|row| (row.lateness, &mut row.diff_lateness));
    }

    fn discount_senders(&mut self, fields: fn(&mut Row) -> (u64, &mut u64)) {
        for &(send, receive) in &self.messages {
            let inherited = fields(&mut self.rows[send as usize]).0;
            let (lateness, differential) = fields(&mut self.rows[receive as usize]);
            *differential = lateness.saturating_sub(inherited).min(*differential);
        }
    }
}

/// Holds phases until their numbers and their lateness across phases are final.
#[derive(Default)]
pub(crate) struct Horizon {
    /// By first step and lowest rank.
    phases: BTreeMap<(u64, u32), Phase>,
    /// For each even step from `first_kept` on.
    earliest: VecDeque<Earliest>,
    first_kept: u64,
    rows: usize,
    numbered: u64,
    /// The rows that were let go before they were final, and have not been contradicted.
    early: u64,
    /// The first step beyond all rows that were let go.
    beyond: u64,
    /// The rows that were let go before a phase that reaches back to their steps, and its own.
    pub forced: u64,
}

impl Horizon {
    /// The number of rows held.
    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn add(&mut self, phase: Phase) {
        if phase.first_step < self.beyond {
            self.forced += std::mem::take(&mut self.early) + phase.rows.len() as u64;
        }
        let needed = (phase.last_step + 2).saturating_sub(self.first_kept) as usize / 2;
        self.earliest.resize(needed.max(self.earliest.len()), NEVER);
        for row in &phase.rows {
            self.earliest_at(row.step).into_iter().for_each(|earliest| lower(earliest, row));
        }
        self.rows += phase.rows.len();
        self.phases.insert((phase.first_step, phase.rows[0].rank), phase);
    }

    fn earliest_at(&mut self, step: u64) -> Option<&mut Earliest> {
        self.earliest.get_mut(step.checked_sub(self.first_kept)? as usize / 2)
    }

    /// Emits, in order, the phases that end before `next_step`, the lowest that a later phase can
    /// have; and more, until at most `most_rows` are held.
    pub fn release(&mut self, next_step: u64, most_rows: usize, emit: &mut impl FnMut(Solved)) {
        while let Some(first) = self.phases.first_entry() {
            let is_final = first.get().last_step < next_step;
            if !is_final && self.rows <= most_rows {
                break;
            }
            let mut phase = first.remove();
            self.rows -= phase.rows.len();
            self.early += if is_final { 0 } else { phase.rows.len() as u64 };
            self.beyond = self.beyond.max(phase.last_step + 1);
            for row in &mut phase.rows {
                // Where a forced release has let the step go, only this phase is left to compare with.
                let own = (
                    row.enter.wrapping_sub_unsigned(row.compute_lateness),
                    row.exit.wrapping_sub_unsigned(row.lateness),
                );
                let (enter, exit) = self.earliest_at(row.step).map_or(own, |earliest| *earliest);
                (row.phase, row.global_lateness) = (self.numbered, row.exit.abs_diff(exit));
                row.global_compute_lateness = row.enter.abs_diff(enter);
                row.global_diff_lateness =
                    row.global_lateness.saturating_sub(row.global_compute_lateness);
            }
            phase.discount_senders(|row| (row.global_lateness, &mut row.global_diff_lateness));
            emit(Solved { rows: &phase.rows, messages: &phase.messages });
            self.numbered += 1;
            while self.first_kept < phase.first_step {
                self.earliest.pop_front();
                self.first_kept += 2;
            }
        }
    }
}
