//! Summaries of lists of numbers. That of an empty list is NaN.

/// The mean.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean squared distance from the mean.
pub fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64
}

/// The middle value, or the mean of the middle two.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}

/// Each value's place in order. Equal values share the mean of their places.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let places =
        |value| sorted.partition_point(|it| it < value) + sorted.partition_point(|it| it <= value);
    values.iter().map(|value| places(value) as f64 / 2.0).collect()
}

/// Pearson's correlation, or 0 if either list is constant. That of [`ranks`] is Spearman's.
pub fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let (mean_a, mean_b, spread) = (mean(a), mean(b), (variance(a) * variance(b)).sqrt());
    let products: f64 = a.iter().zip(b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum();
    if spread > 0.0 { products / a.len() as f64 / spread } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_share_ties_and_see_any_rising_curve_as_a_line() {
        assert_eq!(ranks(&[7.0, 1.0, 7.0]), [2.0, 0.5, 2.0]);
        let (line, curve) = (ranks(&[1.0, 2.0, 3.0]), ranks(&[1.0, 10.0, 1e9]));
        assert!((correlation(&line, &curve) - 1.0).abs() < 1e-12);
        assert_eq!((correlation(&line, &[4.0; 3]), median([4.0, 1.0, 9.0, 2.0])), (0.0, 3.0));
    }
}
