//! From the evidence to each domain's offset, drift and error.

use crate::evidence::Evidence;
use crate::fit::{self, Sample};
use crate::paths::Graph;
use crate::{Clocks, Domain, Layout, sane};

/// The most that two clocks are assumed to differ in rate. Crystals differ by a tenth of it.
const USUAL_DRIFT: f64 = 1e-3;
/// The assumption when the evidence is against that one.
const WILD_DRIFT: f64 = 5e-2;
/// The times at which every clock is bounded.
const SAMPLES: i64 = 9;
/// The domains with the largest errors, whose own first and last times are then added.
const REVISITED: usize = 4;

/// A domain's estimate, and if its times as recorded fit every bound, their error.
type Fit = (Domain, Option<u64>);

struct Solver<'a> {
    evidence: &'a Evidence,
    reference: usize,
    most_drift: f64,
    forward: Graph,
    backward: Graph,
    /// Whether chains of bounds lead from the reference to the domain, and back.
    is_bounded: Vec<bool>,
}

pub(crate) fn clocks(layout: &Layout, evidence: &Evidence) -> Clocks {
    let reference = reference(evidence);
    let usual = Solver::new(evidence, reference, USUAL_DRIFT);
    let is_calm = |fits: &Vec<Option<Fit>>| {
        fits.iter().flatten().all(|fit| fit.0.drift.abs() < USUAL_DRIFT / 2.0)
    };
    let exact = usual
        .fit(0)
        .filter(is_calm)
        .or_else(|| Solver::new(evidence, reference, WILD_DRIFT).fit(0));
    let (slack, fits) = exact.map_or_else(|| usual.fit_with_slack(), |fits| (0, fits));

    // A trace's times stand if they fit the bounds, and no message among such times runs backwards.
    let fits_as_is = |domain: u32| {
        domain as usize == reference || matches!(fits[domain as usize], Some((_, Some(_))))
    };
    let mut stands = vec![layout.is_claimed; fits.len()];
    let backwards = || evidence.pairs.iter().filter(|(_, hull)| hull.runs_backwards());
    for (&(from, to), _) in
        backwards().filter(|((from, to), _)| fits_as_is(*from) && fits_as_is(*to))
    {
        (stands[from as usize], stands[to as usize]) = (false, false);
    }

    let mut domains = Vec::with_capacity(fits.len());
    for (first_rank, &domain) in (0..).zip(&layout.domains) {
        let at = domain as usize;
        if at < domains.len() {
            continue;
        }
        let since_ns = evidence.spans[at].map_or(0, |span| span.0);
        let as_is = Domain { first_rank, since_ns, ..Domain::default() };
        domains.push(match fits[at] {
            _ if at == reference => Domain { error_ns: Some(0), ..as_is },
            Some((_, Some(error))) if stands[at] => Domain { error_ns: Some(error), ..as_is },
            Some((fitted, _)) => Domain { first_rank, ..fitted },
            None => Domain {
                offset_ns: layout.priors[at].saturating_sub(layout.priors[reference]),
                ..as_is
            },
        });
    }
    Clocks { by_rank: layout.domains.clone(), domains, reference, slack_ns: slack as u64 }
}

/// The first domain that both sends and receives.
fn reference(evidence: &Evidence) -> usize {
    let mut roles = vec![[false; 2]; evidence.spans.len()];
    for &(from, to) in evidence.pairs.keys() {
        (roles[from as usize][0], roles[to as usize][1]) = (true, true);
    }
    let recorded = evidence.spans.iter().position(Option::is_some);
    roles.iter().position(|roles| *roles == [true; 2]).or(recorded).unwrap_or(0)
}

impl<'a> Solver<'a> {
    fn new(evidence: &'a Evidence, reference: usize, most_drift: f64) -> Self {
        let mut forward = Graph((0..evidence.spans.len().max(1)).map(|_| Vec::new()).collect());
        for (&(from, to), hull) in &evidence.pairs {
            forward.0[from as usize].push((to as usize, hull.ceiling(most_drift)));
        }
        let (there, back) =
            (forward.reached_from(reference), forward.mirrored().reached_from(reference));
        let is_bounded: Vec<bool> =
            there.iter().zip(back).map(|(there, back)| *there && back).collect();
        for (from, edges) in forward.0.iter_mut().enumerate() {
            edges.retain(|(to, _)| is_bounded[from] && is_bounded[*to]);
        }
        Self { evidence, reference, most_drift, backward: forward.mirrored(), forward, is_bounded }
    }

    /// The fit with the least power of two as slack. If none will do, nothing is bounded.
    fn fit_with_slack(&self) -> (i64, Vec<Option<Fit>>) {
        let powers: Vec<i64> = (0..60).map(|power| 1 << power).collect();
        let least = powers.get(powers.partition_point(|&slack| self.fit(slack).is_none()));
        let found = least.and_then(|&slack| Some((slack, self.fit(slack)?)));
        found.unwrap_or_else(|| (0, vec![None; self.evidence.spans.len()]))
    }

    /// Each bounded domain's fit, or `None` if no steady drifts fit the bounds.
    fn fit(&self, slack: i64) -> Option<Vec<Option<Fit>>> {
        let spans = &self.evidence.spans;
        let (first, last) = spans.get(self.reference).copied().flatten().unwrap_or_default();
        let mut times: Vec<i64> =
            (0..SAMPLES).map(|at| first + (last - first) / (SAMPLES - 1) * at).collect();
        // A domain that communicated only briefly may have fallen between those times.
        let fits = self.fit_at(&times, slack)?;
        let mut worst: Vec<_> = fits
            .iter()
            .zip(spans)
            .filter_map(|(fit, span)| Some((fit.as_ref()?.0, (*span)?)))
            .collect();
        worst.sort_by_key(|(domain, _)| std::cmp::Reverse(domain.error_ns));
        for (domain, (first, last)) in worst.into_iter().take(REVISITED) {
            let inset = (last - first) / 32;
            times.extend([first + inset, last - inset].map(|local| sane(domain.correct(local))));
        }
        self.fit_at(&times, slack)
    }

    fn fit_at(&self, times: &[i64], slack: i64) -> Option<Vec<Option<Fit>>> {
        let spans = &self.evidence.spans;
        let bounds = times.iter().map(|&time| {
            let most = self.forward.ceilings(self.reference, time, slack)?;
            Some((time, self.backward.ceilings(self.reference, -time, slack)?, most))
        });
        let bounds: Vec<_> = bounds.collect::<Option<_>>()?;
        let fit = |(domain, span): (usize, &Option<(i64, i64)>)| {
            let Some(span) = span.filter(|_| self.is_bounded[domain]) else { return Some(None) };
            let sample = |(time, mirrored, most): &(i64, Vec<i64>, Vec<i64>)| Sample {
                time: *time,
                least: -mirrored[domain],
                most: most[domain],
            };
            self.fit_line(&bounds.iter().map(sample).collect::<Vec<_>>(), span, slack).map(Some)
        };
        spans.iter().enumerate().map(fit).collect()
    }

    /// The line through the middle of what is possible at the two ends of a domain's span. Two
    /// lines are furthest apart at an end, so the error there is the error throughout.
    fn fit_line(&self, samples: &[Sample], (first, last): (i64, i64), slack: i64) -> Option<Fit> {
        let central = &samples[SAMPLES as usize / 2];
        let base = central.least.midpoint(central.most) - central.time;
        let offsets = |time| fit::offsets(samples, time, base, self.most_drift);
        // The reference's time at an end depends on the offset there, which the first try finds.
        let end = |local: i64| {
            let (least, most) = offsets(sane(local - base));
            let time = sane((local - base).saturating_sub(least.midpoint(most) as i64));
            let (least, most) = offsets(time);
            (least <= most + 1.0).then_some((
                time,
                least.midpoint(most),
                (most - least).max(0.0) / 2.0,
            ))
        };
        let (start, end) = (end(first)?, end(last)?);
        let slope = (end.1 - start.1) / (end.0 - start.0).max(1) as f64;
        let slope = slope.clamp(-self.most_drift, self.most_drift);
        // The margin is for rounding, and for the ends being known only to within the error.
        let bound = |ns: f64| {
            ((ns * (1.0 + 4.0 * self.most_drift)) as u64).saturating_add(slack as u64 + 3)
        };
        let offset_ns = base.saturating_add(start.1.round() as i64);
        let fitted = Domain {
            first_rank: 0,
            since_ns: start.0.saturating_add(offset_ns),
            offset_ns,
            drift: slope / (1.0 + slope),
            error_ns: Some(bound(start.2.max(end.2))),
        };
        let fits_as_is = samples.iter().all(|at| (at.least..=at.most).contains(&at.time));
        let furthest = [start, end].map(|(_, middle, error)| (base as f64 + middle).abs() + error);
        Some((fitted, fits_as_is.then(|| bound(furthest[0].max(furthest[1])))))
    }
}
