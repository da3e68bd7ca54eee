//! An allowance that is earned over time.

/// A token bucket. It may be overdrawn, and is then empty until the debt is paid.
pub struct Bucket {
    most: f64,
    hourly: f64,
    left: f64,
    last_ns: Option<u64>,
}

impl Bucket {
    /// A full one.
    pub fn new(most: f64, hourly: f64) -> Self {
        Self { most, hourly, left: most, last_ns: None }
    }

    /// Adds what the time since the last call has earned, but no more than `most`.
    pub fn earn(&mut self, now_ns: u64, most: f64) {
        let since_ns = self.last_ns.replace(now_ns).map_or(0, |last| now_ns.saturating_sub(last));
        self.left = (self.left + (self.hourly * since_ns as f64 / 3600e9).min(most)).min(self.most);
    }

    /// Takes one, if there is one.
    pub fn take(&mut self) -> bool {
        let has_one = self.has_any();
        self.spend(has_one.into());
        has_one
    }

    pub(crate) fn has_any(&self) -> bool {
        self.left >= 1.0
    }

    pub(crate) fn spend(&mut self, amount: u64) {
        self.left -= amount as f64;
    }

    /// Whether it owes as much as it holds when full.
    pub(crate) fn is_ruined(&self) -> bool {
        self.left < -self.most
    }
}
