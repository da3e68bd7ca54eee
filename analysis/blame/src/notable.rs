//! Which of an origin's delays count as times that it was late.

use crate::thresholds::{LONG, NOTABLE, NOTABLE_IF_DOUBLED, Part, REPORTED_PART};

/// The first power of two whose delays are notable, given their sum under each.
pub fn smallest_notable(delay_sums_ns: &[u64], usual_ns: u64) -> usize {
    let octave = |ns: u64| ns.checked_ilog2().unwrap_or(0) as usize;
    // Over a long run jitter adds up to more than any delay, and must not hide a long one.
    let has_long = delay_sums_ns.iter().skip(octave(LONG.ns())).any(|&ns| ns >= LONG.ns());
    let jitter = if has_long { octave(REPORTED_PART.of(usual_ns)) + 1 } else { 0 };
    let sums = || delay_sums_ns.iter().enumerate().skip(jitter).map(|(at, &ns)| (at, ns as f64));
    let mut left = sums().map(|(_, ns)| ns).sum::<f64>() / 2.0;
    let median = sums().find_map(|(at, ns)| {
        left -= ns;
        (left <= 0.0).then_some(at)
    });
    let below = |part: Part| median.unwrap_or(0).saturating_sub(part.octaves());
    let doubling = usual_ns.checked_ilog2().map_or(0, |octave| octave as usize + 1);
    doubling.clamp(below(NOTABLE_IF_DOUBLED), below(NOTABLE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jitter_that_adds_up_to_more_does_not_hide_a_long_delay() {
        let mut sums_ns = [0; 26];
        (sums_ns[7], sums_ns[8]) = (400_000 << 7, 200_000 << 8);
        assert!(smallest_notable(&sums_ns, 10_000) < 7);
        sums_ns[25] = 50_000_000;
        assert_eq!(smallest_notable(&sums_ns, 10_000), 20);
    }

    #[test]
    fn a_long_tail_hides_jitter_but_not_a_lasting_imbalance() {
        let mut sums_ns = [0; 21];
        (sums_ns[16], sums_ns[20]) = (9000 << 16, 1000 << 20);
        assert_eq!(smallest_notable(&sums_ns, 500_000), 17);
        assert_eq!(smallest_notable(&sums_ns, 40_000), 16);
        assert_eq!(smallest_notable(&sums_ns, 100), 15);
    }
}
