//! The lines that pass through every bound on one clock's offset.

/// At a time on the reference clock, the least and the most that another can read.
pub(crate) struct Sample {
    pub time: i64,
    pub least: i64,
    pub most: i64,
}

/// The least and the most by which the clock can be ahead at `time`, less `base`, if its offset is a
/// line no steeper than `most_drift`. They cross if there is no such line.
pub(crate) fn offsets(samples: &[Sample], time: i64, base: i64, most_drift: f64) -> (f64, f64) {
    // Differences first: a double cannot hold the times themselves to a nanosecond.
    let relative = |sample: &Sample| {
        let offset = |reading: i64| (reading - sample.time - base) as f64;
        ((sample.time - time) as f64, offset(sample.least), offset(sample.most))
    };
    let (mut least, mut most) = (f64::NEG_INFINITY, f64::INFINITY);
    for (at, one) in samples.iter().map(relative).enumerate() {
        least = least.max(one.1 - most_drift * one.0.abs());
        most = most.min(one.2 + most_drift * one.0.abs());
        for other in samples[..at].iter().map(relative).filter(|other| other.0 != one.0) {
            // A line's value is a weighted sum of its values at any two times.
            let weight = other.0 / (other.0 - one.0);
            let terms = [(weight, one), (1.0 - weight, other)]
                .map(|(weight, (_, low, high))| (weight * low, weight * high));
            least = least.max(terms.iter().map(|term| term.0.min(term.1)).sum());
            most = most.min(terms.iter().map(|term| term.0.max(term.1)).sum());
        }
    }
    (least, most)
}
