//! Which of an origin's delays count as times that it was late.

use crate::thresholds::{NOTABLE, NOTABLE_IF_DOUBLED, Part};

/// The first power of two whose delays are notable, given their sum under each.
pub fn smallest_notable(delay_sums_ns: &[u64], usual_ns: u64) -> usize {
    let mut left = delay_sums_ns.iter().map(|&ns| ns as f64).sum::<f64>() / 2.0;
    let median = delay_sums_ns.iter().position(|&ns| {
        left -= ns as f64;
        left <= 0.0
    });
    let below = |part: Part| median.unwrap_or(0).saturating_sub(part.octaves());
    let doubling = usual_ns.checked_ilog2().map_or(0, |octave| octave as usize + 1);
    doubling.clamp(below(NOTABLE_IF_DOUBLED), below(NOTABLE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_tail_hides_jitter_but_not_a_lasting_imbalance() {
        let mut sums_ns = [0; 21];
        (sums_ns[16], sums_ns[20]) = (9000 << 16, 1000 << 20);
        assert_eq!(smallest_notable(&sums_ns, 500_000), 17);
        assert_eq!(smallest_notable(&sums_ns, 40_000), 16);
        assert_eq!(smallest_notable(&sums_ns, 100), 15);
    }
}
