//! A cubic smoothing spline on [0, 1].
//!
//! Kriging with the kernel |x|³, a linear drift and a nugget ν gives the curve that minimises
//! Σ(y − f)² + ν/12 · ∫f″². Here that curve is sought among B-splines on even knots. The system is then
//! banded and of fixed size, however many the samples are and however close.

const INTERVALS: usize = 512;
/// A B-spline overlaps three others on each side.
const BAND: usize = 4;
const SIZE: usize = INTERVALS + BAND - 1;

pub(crate) struct Spline(Vec<f64>);

/// The first B-spline that covers `x`, and how far into its interval `x` is.
fn locate(x: f64) -> (usize, f64) {
    let first = ((x * INTERVALS as f64) as usize).min(INTERVALS - 1);
    (first, x * INTERVALS as f64 - first as f64)
}

fn heights(t: f64) -> [f64; BAND] {
    let inner = |t: f64| 4.0 - 6.0 * t * t + 3.0 * t.powi(3);
    [(1.0 - t).powi(3), inner(t), inner(1.0 - t), t.powi(3)].map(|it| it / 6.0)
}

fn slopes(t: f64) -> [f64; BAND] {
    let inner = |t: f64| 3.0 * t * t - 4.0 * t;
    [-(1.0 - t).powi(2), inner(t), -inner(1.0 - t), t * t].map(|it| it / 2.0 * INTERVALS as f64)
}

fn bends(t: f64) -> [f64; BAND] {
    [1.0 - t, 3.0 * t - 2.0, 1.0 - 3.0 * t, t].map(|it| it * (INTERVALS as f64).powi(2))
}

impl Spline {
    /// Each sample is an `x`, a `y` and a weight. They must have two different `x`.
    pub fn fit(samples: impl Iterator<Item = (f64, f64, f64)>, nugget: f64) -> Self {
        // `matrix[row][k]` is in the column `row + k`. The matrix is symmetric.
        let (mut matrix, mut values) = (vec![[0.0; BAND]; SIZE], vec![0.0; SIZE]);
        let mut add = |first: usize, terms: [f64; BAND], weight: f64, y: f64| {
            for (row, term) in terms.iter().enumerate() {
                values[first + row] += weight * term * y;
                for (cell, other) in matrix[first + row].iter_mut().zip(&terms[row..]) {
                    *cell += weight * term * other;
                }
            }
        };
        for (x, y, weight) in samples {
            let (first, t) = locate(x);
            add(first, heights(t), weight, y);
        }
        // Two Gauss points integrate the square of a linear f″ exactly.
        for first in 0..INTERVALS {
            for t in [-1.0, 1.0].map(|side| 0.5 + side / 12f64.sqrt()) {
                add(first, bends(t), nugget / 12.0 / (2 * INTERVALS) as f64, 0.0);
            }
        }
        // It is positive definite, so elimination needs no pivoting.
        for row in 0..SIZE {
            let pivot = matrix[row];
            for k in 1..BAND.min(SIZE - row) {
                let factor = pivot[k] / pivot[0];
                matrix[row + k].iter_mut().zip(&pivot[k..]).for_each(|(a, b)| *a -= factor * b);
                values[row + k] -= factor * values[row];
            }
        }
        for row in (0..SIZE).rev() {
            let known: f64 =
                matrix[row][1..].iter().zip(&values[row + 1..]).map(|(a, b)| a * b).sum();
            values[row] = (values[row] - known) / matrix[row][0];
        }
        Self(values)
    }

    fn sum(&self, x: f64, terms: fn(f64) -> [f64; BAND]) -> f64 {
        let (first, t) = locate(x);
        terms(t).iter().zip(&self.0[first..]).map(|(a, b)| a * b).sum()
    }

    pub fn value(&self, x: f64) -> f64 {
        self.sum(x, heights)
    }

    pub fn slope(&self, x: f64) -> f64 {
        self.sum(x, slopes)
    }
}
