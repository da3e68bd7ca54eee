//! Disjoint sets of numbers.

/// The sets among the numbers from `first`. Two parts that do not overlap can be joined on two cores.
pub(crate) struct Sets<'a> {
    first: u32,
    parents: &'a mut [u32],
}

/// The storage for `count` sets of one.
pub(crate) fn singles(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

impl<'a> Sets<'a> {
    pub fn new(parents: &'a mut [u32]) -> Self {
        Self { first: 0, parents }
    }

    /// Those before `middle`, and the rest. No set may have members in both.
    pub fn split(&mut self, middle: u32) -> (Sets<'_>, Sets<'_>) {
        let (before, after) = self.parents.split_at_mut((middle - self.first) as usize);
        (Sets { first: self.first, parents: before }, Sets { first: middle, parents: after })
    }

    /// The least member of a number's set.
    #[inline]
    pub fn find(&mut self, mut member: u32) -> u32 {
        loop {
            let parent = self.parents[(member - self.first) as usize];
            if parent == member {
                return member;
            }
            let grandparent = self.parents[(parent - self.first) as usize];
            self.parents[(member - self.first) as usize] = grandparent;
            member = grandparent;
        }
    }

    #[inline]
    pub fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[(a.max(b) - self.first) as usize] = a.min(b);
    }
}
