//! The options that say how bursts are read and clustered, and doing that.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use laggard_bursts::{Classifier, Label, NOISE, Step, count_clusters, dbscan, refine, renumber};
use laggard_dump::Run;
use laggard_progress::Progress;
use laggard_run::survey::Survey;

use super::dimension::{Dimension, Keep};
use super::space::Space;
use super::table::{Bursts, DURATION, pick};
use super::{from_run, from_sheet};
use crate::sheet::Decimal;

/// A k-d tree is of no use in many more.
const MOST_DIMENSIONS: usize = 8;
/// Refinement takes a sample of this size from more bursts.
const REFINED_BURSTS: usize = 100_000;
/// The share of the time that is not worth a cluster.
const SLIGHT: f64 = 0.01;

/// How bursts are read and clustered. By default everything is chosen from the bursts.
#[derive(Default)]
pub struct Method {
    /// What to compare bursts by.
    pub columns: Vec<Dimension>,
    /// The radius of a neighbourhood, in dimensions scaled from 0 to 1. Without one, it is refined.
    pub eps: Option<f64>,
    /// The bursts in a neighbourhood that make a cluster.
    pub min_points: Option<u32>,
    /// The ranges outside which bursts are left out.
    pub keep: Vec<Keep>,
    /// Clusters with less than this fraction of the time become noise.
    pub min_share: Option<f64>,
    /// About so many bursts are clustered, and the others classified.
    pub sample: Option<u32>,
    /// For a CSV file whose numbers leave it in doubt.
    pub decimal: Option<Decimal>,
}

/// Clusters are numbered from 0, by falling share of the time.
pub struct Clustering {
    /// What they were found in.
    pub space: Space,
    /// The bursts that were not left out.
    pub rows: Vec<u32>,
    /// For every burst.
    pub labels: Vec<Label>,
    /// For each cluster.
    pub eps: Vec<f64>,
    /// The bursts in a neighbourhood that made a cluster.
    pub min_points: usize,
    /// Empty unless it was refined.
    pub steps: Vec<Step>,
    /// The size of the sample, if there was one.
    pub sampled: Option<usize>,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Clustering {
    /// The labels of `rows`.
    pub fn kept_labels(&self) -> Vec<Label> {
        pick(&self.labels, &self.rows)
    }
}

pub fn rows_of(is_kept: &[bool]) -> Vec<u32> {
    (0..).zip(is_kept).filter_map(|(row, &kept)| kept.then_some(row)).collect()
}

/// The longest of the shortest bursts that together are slight. They are many, and mostly jitter.
fn slight_duration(durations: &[f64]) -> f64 {
    let mut sorted = durations.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let mut room = SLIGHT * sorted.iter().sum::<f64>();
    let first_kept = sorted.into_iter().find(|duration| {
        room -= duration;
        room < 0.0
    });
    // The cut stays clear of the phase that exceeded the room.
    first_kept.unwrap_or(0.0) / 2.0
}

impl Method {
    /// The bursts of a run or a CSV file, and the run.
    pub fn read(&self, input: &Path) -> Result<(Bursts, Option<Run>)> {
        ensure!(
            self.columns.len() <= MOST_DIMENSIONS,
            "at most {MOST_DIMENSIONS} columns can be compared"
        );
        if !input.is_dir() {
            let wanted: Vec<_> =
                self.columns.iter().chain(self.keep.iter().map(|it| &it.0)).collect();
            let _progress = Progress::start("reading bursts", None);
            let bursts = from_sheet::read(input, (&wanted, !self.columns.is_empty()), self.decimal);
            return Ok((bursts.with_context(|| format!("cannot read {}", input.display()))?, None));
        }
        let run = Run::open(input)?;
        let bursts = from_run::read(&mut Survey::new(&run)?, usize::MAX)?;
        ensure!(
            bursts.len > 0,
            "{} has no bursts. They need a trace, not only summaries, of a program that computes \
            for 10 us or more between OpenMP constructs or MPI calls",
            input.display()
        );
        Ok((bursts, Some(run)))
    }

    /// A space that suits all of `inputs`, not yet scaled, and what to say about it.
    pub fn space(&self, inputs: &[&Bursts]) -> Result<(Space, Option<String>)> {
        let (dimensions, note) = match self.columns.is_empty() {
            true => Dimension::defaults(inputs),
            false => (self.columns.clone(), None),
        };
        Ok((Space::new(&dimensions, inputs)?, note))
    }

    /// Fails if no burst has the values to compare.
    pub fn cluster(&self, bursts: &Bursts) -> Result<Clustering> {
        let (space, note) = self.space(&[bursts])?;
        let mut clustering = self.cluster_in(space, bursts)?;
        clustering.notes.splice(0..0, note);
        Ok(clustering)
    }

    /// The bursts that take part, and a note on those that cannot.
    fn choose(&self, space: &Space, bursts: &Bursts) -> Result<(Vec<u32>, Option<String>)> {
        let mut is_kept = vec![true; bursts.len];
        space.admit(bursts, &mut is_kept)?;
        let note = match is_kept.iter().filter(|kept| !**kept).count() {
            0 => None,
            count => Some(format!(
                "Left out for a value that is missing or has no logarithm: {count} of {} bursts.",
                bursts.len
            )),
        };
        for Keep(dimension, range) in &self.keep {
            let values = dimension.values(bursts)?;
            is_kept.iter_mut().zip(&*values).for_each(|(kept, it)| *kept &= range.contains(it));
        }
        let is_from_run = !bursts.start_ns.is_empty();
        let durations = bursts.metric(DURATION).filter(|_| is_from_run);
        if let Some(durations) =
            durations.filter(|_| self.keep.iter().all(|it| it.0.key() != DURATION))
        {
            let least = slight_duration(&durations);
            is_kept.iter_mut().zip(&*durations).for_each(|(kept, it)| *kept &= *it >= least);
        }
        Ok((rows_of(&is_kept), note))
    }

    pub(crate) fn cluster_in(&self, mut space: Space, bursts: &Bursts) -> Result<Clustering> {
        let _progress = Progress::start("clustering", None);
        let (rows, note) = self.choose(&space, bursts)?;
        ensure!(
            !rows.is_empty(),
            "no burst is left to cluster: each lacks a value, or is outside --keep"
        );
        space.fit(&[(bursts, &rows)], self.eps.is_none())?;
        let (points, weights) = (space.points(bursts, &rows)?, bursts.weights().1);
        let sequences = bursts.sequences().select(bursts.len, &rows);

        let usual = if self.eps.is_some() { usize::MAX } else { REFINED_BURSTS };
        let wanted = self.sample.map_or(usual, |it| it as usize);
        let sample = (rows.len() > wanted).then(|| sequences.sample(rows.len(), wanted));
        let sample = sample.filter(|it| !it.is_empty());
        let drawn = sample.as_ref().map(|it| (points.select(it), sequences.select(rows.len(), it)));
        let (own_points, own_sequences) =
            drawn.as_ref().map_or((&points, &sequences), |it| (&it.0, &it.1));
        let min_points = self.min_points.map_or_else(
            || {
                if own_sequences.can_be_scored() {
                    (own_sequences.threads.len() / 4).clamp(2, 64)
                } else {
                    4
                }
            },
            // A sample is that much less dense.
            |given| {
                (given as usize * own_points.len()).div_ceil(rows.len()).max(given.min(2) as usize)
            },
        );
        let (mut found, eps, steps) = match self.eps {
            Some(eps) => {
                let found = dbscan(own_points, eps, min_points);
                let count = count_clusters(&found);
                (found, vec![eps; count], Vec::new())
            }
            None => {
                let weights = pick(&weights, &rows);
                let weights = sample.as_ref().map(|it| pick(&weights, it)).unwrap_or(weights);
                let it = refine(own_points, own_sequences, &weights, min_points, space.finest());
                (it.labels, it.eps, it.steps)
            }
        };
        if sample.is_some() {
            found = Classifier::new(own_points, &found, eps.clone()).classify(&points);
        }
        let mut labels = vec![NOISE; bursts.len];
        rows.iter().zip(found).for_each(|(&row, label)| labels[row as usize] = label);
        let least_share = self.min_share.unwrap_or(if self.eps.is_some() { 0.0 } else { SLIGHT });
        let eps =
            renumber(&mut labels, &weights, least_share).into_iter().map(|at| eps[at]).collect();
        let (sampled, notes) =
            (sample.map(|it| it.len()), bursts.notes.iter().cloned().chain(note).collect());
        Ok(Clustering { space, rows, labels, eps, min_points, steps, sampled, notes })
    }
}
