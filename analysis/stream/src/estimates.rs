//! What a context's skipped executions are taken to have been.
//!
//! Samples give their mean, and the count is exact. Scaling one by the other takes out the luck in the
//! number of samples.

use laggard_blame::scale;
use laggard_record::{Profile, Skipped, Span, TaskPart, Weight};

#[derive(Clone, Default)]
pub(crate) struct Estimates {
    skipped: u64,
    /// The time in which threads skipped them, which they cannot have exceeded.
    period_ns: u64,
    /// The executions that samples stand for, beside themselves, and their time.
    pub sampled: u64,
    total_ns: u64,
    exclusive_ns: u64,
    /// The time of a task's or a wait's parts. These are not executions, so they are not scaled.
    parts_ns: Option<(u64, u64)>,
}

impl Estimates {
    #[inline(always)]
    pub fn add_sample(&mut self, span: &Span, weight: u64) {
        self.sampled += weight - 1;
        self.total_ns += Weight::others_ns(weight, span.duration_ns);
        self.exclusive_ns += Weight::others_ns(weight, span.exclusive_ns());
    }

    pub fn add_part(&mut self, part: &TaskPart) {
        let (total_ns, nested_ns) = self.parts_ns.get_or_insert_default();
        (*total_ns, *nested_ns) = (*total_ns + part.total_ns(), *nested_ns + part.span.nested_ns);
    }

    pub fn add_skipped(&mut self, skipped: &Skipped) {
        self.skipped += skipped.count;
        self.period_ns += skipped.period_ns;
    }

    pub fn is_empty(&self) -> bool {
        self.skipped == 0
    }

    /// Completes the profile of the spans that were recorded, whose buckets include what samples stand for.
    pub fn complete(&self, mut profile: Profile, is_of_tasks: bool) -> Profile {
        let (total_ns, exclusive_ns) = match self.sampled {
            _ if is_of_tasks => {
                self.parts_ns.map_or((0, 0), |(all_ns, nested_ns)| (all_ns, all_ns - nested_ns))
            }
            0 => {
                let total_ns = median_ns(&profile) * self.skipped;
                (total_ns, scale(total_ns, profile.exclusive_ns, profile.total_ns))
            }
            sampled => {
                [self.total_ns, self.exclusive_ns].map(|ns| scale(ns, self.skipped, sampled)).into()
            }
        };
        // The last team of an idle worker is counted with no period.
        let bounded_ns = if is_of_tasks || self.period_ns == 0 {
            total_ns
        } else {
            total_ns.min(self.period_ns)
        };
        profile.total_ns += bounded_ns;
        profile.exclusive_ns += scale(exclusive_ns, bounded_ns, total_ns);
        profile.count += self.skipped;
        profile.skipped = Some(self.skipped).filter(|&count| count > 0);
        profile.min_ns = profile.min_ns.min(profile.max_ns);
        if is_of_tasks && self.skipped > 0 {
            (profile.bucket_ns, profile.bucket_counts) = Default::default();
        }
        rescale(&mut profile);
        profile
    }
}

fn median_ns(profile: &Profile) -> u64 {
    let mut left = profile.count.div_ceil(2);
    let mut buckets = profile.bucket_ns.iter().zip(&profile.bucket_counts);
    let middle = buckets.find(|&(_, &count)| {
        left = left.saturating_sub(count);
        left == 0
    });
    middle.map_or(profile.total_ns / profile.count.max(1), |(&ns, _)| ns)
}

/// Makes the buckets add up to the count.
fn rescale(profile: &mut Profile) {
    let (all, mut sum, mut given) = (profile.bucket_counts.iter().sum(), 0, 0);
    let rescaled = profile.bucket_ns.iter().zip(&profile.bucket_counts).map(|(&ns, &count)| {
        sum += count;
        let due = scale(profile.count, sum, all);
        (ns, due - std::mem::replace(&mut given, due))
    });
    (profile.bucket_ns, profile.bucket_counts) = rescaled.filter(|&(_, count)| count > 0).unzip();
}
