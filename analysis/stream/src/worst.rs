//! The slices with most waiting, for runs that do not keep them all.

use laggard_record::SliceMember;

const KEPT: usize = 64;

/// Keeps the 64 slices with most waiting.
#[derive(Default)]
pub struct WorstSlices {
    /// With each one's total wait, largest first.
    slices: Vec<(u64, Vec<SliceMember>)>,
}

impl WorstSlices {
    /// The waiting that a slice must exceed to be kept, once there are enough.
    pub fn least_ns(&self) -> Option<u64> {
        self.slices.get(KEPT - 1).map(|(least_ns, _)| *least_ns)
    }

    /// Keeps a slice if it is among the worst so far.
    pub fn offer(&mut self, slice: &[SliceMember]) {
        let wait_ns = slice.iter().map(|member| member.wait_ns).sum();
        if self.least_ns() >= Some(wait_ns) {
            return;
        }
        self.slices.truncate(KEPT - 1);
        let at = self.slices.partition_point(|(known_ns, _)| *known_ns >= wait_ns);
        self.slices.insert(at, (wait_ns, slice.to_vec()));
    }

    /// The kept slices, worst first.
    pub fn slices(&self) -> impl Iterator<Item = &[SliceMember]> {
        self.slices.iter().map(|(_, members)| &members[..])
    }

    /// The members of the kept slices, worst slice first.
    pub fn members(&self) -> impl Iterator<Item = SliceMember> {
        self.slices().flatten().copied()
    }
}
