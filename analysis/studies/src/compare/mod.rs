//! What changed between two runs, or two sets of repeated runs.

mod crowding;
mod figures;
mod judge;
mod model;
mod names;
mod sides;
mod statistics;

use std::path::PathBuf;

use anyhow::Result;

pub use model::{Comparison, Figure, Gate, Kind, Late, LossChange, Values, Verdict};
use sides::Side;
pub use statistics::PRIOR_SD;

/// What counts as a change, and as a regression.
pub struct Options {
    /// The smallest change that counts, as a fraction.
    pub threshold: f64,
    /// The figures that make a regression when they get worse.
    pub gate: Vec<Gate>,
    /// Keeps the figures that are too slight to test.
    pub all: bool,
}

impl Comparison {
    /// A directory that holds runs stands for all of them.
    pub fn of(before: &[PathBuf], after: &[PathBuf], options: &Options) -> Result<Self> {
        let (mut before, mut after) = (Side::read(before)?, Side::read(after)?);
        let mut warnings = sides::warnings(&before, &after);
        warnings.extend(sides::leave_out_unseen_waits(&mut before, &mut after));
        let renamed = names::unify(&mut before, &mut after);
        let mut figures = judge::figures(&before, &after, &renamed, options.threshold);
        // A run that failed may have been quick only because it skipped work.
        let (failure, had_failed) =
            (after.failure_beside(&before), before.failure_beside(&after).is_some());
        figures.retain(|it| match it.verdict {
            Verdict::Better => failure.is_none(),
            Verdict::Worse => !had_failed,
            _ => true,
        });
        let regressed = failure.is_some()
            || figures
                .iter()
                .any(|it| it.verdict == Verdict::Worse && options.gate.contains(&it.kind.gate()));
        let tested = figures.iter().filter(|figure| figure.p.is_some()).count();
        figures.retain(|figure| options.all || figure.verdict != Verdict::Slight);
        let assumed_sd = statistics::PRIOR_SD.hypot(crowding::unsteadiness(&before, &after));
        let losses = sides::loss_changes(&before, &after);
        let (before, after) = (before.names(), after.names());
        Ok(Self {
            regressed,
            failure,
            before,
            after,
            tested,
            assumed_sd,
            warnings,
            losses,
            figures,
        })
    }
}
