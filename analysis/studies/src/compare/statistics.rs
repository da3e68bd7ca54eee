//! Whether two small samples differ. `docs/method/statistics.md` gives the reasoning.

/// What runs are taken to vary by until they show otherwise, on a logarithmic scale...
pub const PRIOR_SD: f64 = 0.04;
/// ...and how many runs' worth of evidence that counts for.
const PRIOR_FREEDOM: f64 = 8.0;
/// The share of reported changes that may be chance.
const FALSE_DISCOVERIES: f64 = 0.01;

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

pub fn sd(values: &[f64]) -> Option<f64> {
    (values.len() > 1).then(|| (squares(values) / (values.len() - 1) as f64).sqrt())
}

/// The two-sided p of a t-test whose variance is moderated by the prior. `sampling` is the variance
/// that a value has even if runs do not vary at all.
pub fn p_of_difference(before: &[f64], after: &[f64], sampling: f64) -> f64 {
    let (n, m) = (before.len() as f64, after.len() as f64);
    let (freedom, squares) = (n + m - 2.0, squares(before) + squares(after));
    let prior = PRIOR_FREEDOM * (PRIOR_SD.powi(2) + sampling);
    let blend = (prior + squares) / (PRIOR_FREEDOM + freedom);
    // Runs that vary more than the prior are believed, and it then adds little certainty.
    let variance = blend.max(squares / freedom.max(1.0));
    let spread = prior.powi(2) / PRIOR_FREEDOM + squares.powi(2) / freedom.max(1.0);
    let satterthwaite = (prior + squares).powi(2) / spread;
    let t = (mean(after) - mean(before)).abs() / (variance * (1.0 / n + 1.0 / m)).sqrt();
    beyond(t, satterthwaite.round().max(1.0) as u32)
}

/// P(|T| > t) for Student's t, by the finite series that a whole number of degrees of freedom has.
fn beyond(t: f64, freedom: u32) -> f64 {
    let angle = (t / f64::from(freedom).sqrt()).atan();
    let (sin, cos) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut term, mut sum) = (if is_odd { cos } else { 1.0 }, 0.0);
    for power in (u32::from(is_odd)..freedom - 1).step_by(2) {
        sum += term;
        term *= cos * cos * f64::from(power + 1) / f64::from(power + 2);
    }
    let within = if is_odd { (angle + sin * sum) * std::f64::consts::FRAC_2_PI } else { sin * sum };
    (1.0 - within).max(0.0)
}

/// The largest p that is a discovery among these, after Benjamini and Hochberg.
pub fn largest_discovery(mut all: Vec<f64>) -> Option<f64> {
    all.sort_by(f64::total_cmp);
    let step = FALSE_DISCOVERIES / all.len() as f64;
    all.into_iter()
        .zip(1..)
        .filter(|&(p, place)| p <= step * f64::from(place))
        .last()
        .map(|it| it.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_are_those_of_the_tables() {
        let critical = [(12.706, 1), (4.303, 2), (3.182, 3), (2.306, 8), (2.131, 15), (1.984, 100)];
        for (t, freedom) in critical {
            assert!((beyond(t, freedom) - 0.05).abs() < 1e-4, "{freedom}");
        }
    }

    #[test]
    fn a_discovery_carries_the_smaller_ones() {
        assert_eq!(largest_discovery(vec![0.5, 0.007, 0.004, 0.006]), Some(0.007));
        assert_eq!(largest_discovery(vec![0.5, 0.004, 0.9, 0.3]), None);
        assert_eq!(largest_discovery(vec![]), None);
    }

    /// The share of seeded trials, of normal noise, in which a shift is found.
    fn found(runs: usize, sd: f64, shift: f64) -> f64 {
        let mut state = 1u64;
        let mut uniform = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 11) as f64 / (1u64 << 53) as f64
        };
        let mut side = |mean: f64| -> Vec<f64> {
            (0..runs).map(|_| mean + sd * ((0..12).map(|_| uniform()).sum::<f64>() - 6.0)).collect()
        };
        let is_found =
            |_: &u32| p_of_difference(&side(0.0), &side(shift), 0.0) <= FALSE_DISCOVERIES;
        (0..4000).filter(is_found).count() as f64 / 4000.0
    }

    #[test]
    fn noise_is_rarely_a_change_and_a_shift_nearly_always() {
        for (runs, sd) in [(1, 0.04), (3, 0.04), (5, 0.1), (5, 0.3), (20, 0.3)] {
            assert!(found(runs, sd, 0.0) < 0.02, "{runs} runs, sd {sd}");
        }
        for (runs, sd, shift) in [(1, 0.02, 0.25), (5, 0.02, 0.09), (10, 0.1, 0.22)] {
            assert!(found(runs, sd, shift) > 0.95, "{runs} runs, sd {sd}");
        }
    }
}
