//! Duration histograms that take memory only for the powers of two they have seen.
//!
//! The buckets are those of an HdrHistogram, 64 to each power of two, so a bucket's middle is
//! within 0.8% of its values and readers merge them with `hdrhistogram`. That crate's dense array
//! would take tens of kilobytes for each context.

const SUB_BITS: u32 = 6;
const PAGE_BUCKETS: usize = 1 << SUB_BITS;
/// Enough for 2^51 ns, which is 26 days. Longer durations share the last bucket.
const OCTAVES: usize = 46;
const LONGEST_NS: u64 = (1 << (OCTAVES as u32 + SUB_BITS - 1)) - 1;
/// 4 MiB of pages.
const MAX_PAGES: usize = 8192;
const NO_PAGE: u16 = u16::MAX;

/// The memory that all histograms share.
#[derive(Default)]
pub(crate) struct Pages(Vec<[u64; PAGE_BUCKETS]>);

#[derive(Clone)]
pub(crate) struct Histogram {
    pages: [u16; OCTAVES],
}

impl Default for Histogram {
    fn default() -> Self {
        Self { pages: [NO_PAGE; OCTAVES] }
    }
}

impl Histogram {
    /// Counts a value if its page exists, and returns whether it did.
    #[inline]
    pub fn try_add(&self, value_ns: u64, count: u64, pages: &mut Pages) -> bool {
        let (octave, bucket) = locate(value_ns);
        match pages.0.get_mut(usize::from(self.pages[octave])) {
            Some(page) => {
                page[bucket] += count;
                true
            }
            None => false,
        }
    }

    /// Counts a value, unless that needs a page and none is left.
    pub fn add(&mut self, value_ns: u64, count: u64, pages: &mut Pages) {
        if !self.try_add(value_ns, count, pages) && pages.0.len() < MAX_PAGES {
            self.pages[locate(value_ns).0] = pages.0.len() as u16;
            pages.0.push([0; PAGE_BUCKETS]);
            self.try_add(value_ns, count, pages);
        }
    }

    /// The middle and the count of each occupied bucket, ascending.
    pub fn buckets(&self, pages: &Pages) -> impl Iterator<Item = (u64, u64)> {
        let used = self.pages.iter().enumerate().filter(|(_, page)| **page != NO_PAGE);
        used.flat_map(|(octave, &page)| {
            let counts = pages.0[usize::from(page)].iter().enumerate();
            counts.filter(|(_, n)| **n > 0).map(move |(bucket, &n)| (middle(octave, bucket), n))
        })
    }
}

/// A double's exponent and the top of its mantissa are the octave and the bucket. Baseline x86-64
/// has no quicker way to count leading zeros.
#[inline]
fn locate(value_ns: u64) -> (usize, usize) {
    let top = |value: u64| (value as i64 as f64).to_bits() >> (f64::MANTISSA_DIGITS - 1 - SUB_BITS);
    let (value, linear) = (value_ns.min(LONGEST_NS), PAGE_BUCKETS as u64);
    let index = (top(value.max(linear)) - top(linear) + value.min(linear)) as usize;
    (index / PAGE_BUCKETS, index % PAGE_BUCKETS)
}

fn middle(octave: usize, bucket: usize) -> u64 {
    match octave.checked_sub(1) {
        None => bucket as u64,
        Some(shift) => (((PAGE_BUCKETS + bucket) as u64) << shift) + (1 << shift) / 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_within_one_percent_of_its_values() {
        let edges = (0..51).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) * 3 / 2]);
        for value in edges.chain(0..5000) {
            let (octave, bucket) = locate(value);
            assert!(middle(octave, bucket).abs_diff(value) <= value / 127, "{value}");
        }
        assert_eq!(locate(u64::MAX), (OCTAVES - 1, PAGE_BUCKETS - 1));
    }

    #[test]
    fn buckets_are_those_of_hdrhistogram() {
        let reference = hdrhistogram::Histogram::<u64>::new(2).unwrap();
        for value in (256..100_000u64).step_by(7) {
            let (octave, bucket) = locate(value);
            // Two digits make buckets half as wide as ours, so our middle starts one of them.
            let ours = middle(octave, bucket);
            assert_eq!(reference.lowest_equivalent(ours), ours);
            assert!(ours.abs_diff(value) <= reference.equivalent_range(value));
        }
    }
}
