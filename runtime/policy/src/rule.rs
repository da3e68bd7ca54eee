//! What a model knows about one loop.

use crate::MAX_POLICIES;

/// What makes two loops the same, in any process or build.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature {
    /// The loop's name, or its callsite.
    pub name: String,
    /// The first is the default.
    pub policies: Vec<String>,
    /// The names of the numbers that describe an execution.
    pub features: Vec<String>,
}

impl Signature {
    /// A program's string as one line of bounded length. Long ones stay distinct.
    pub fn text(bytes: &[u8]) -> String {
        const LONGEST: usize = 256;
        let head = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST)]);
        let text = head.replace(char::is_control, "\u{fffd}");
        match bytes.len() > LONGEST {
            true => format!("{text}...{:016x}", crate::model::checksum(bytes)),
            false => text,
        }
    }
}

/// A tree is a list of these: a split, then its lower side, then its upper side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    /// Use this policy.
    Leaf(u32),
    /// Go on with the next node if the feature is at most the threshold.
    Split {
        /// Its place among the loop's features.
        feature: u32,
        /// In the feature's own unit.
        threshold: f64,
        /// The node to go on with otherwise, which is always a later one.
        above: u32,
    },
}

/// The trees that choose a loop's policy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    /// The loop.
    pub signature: Signature,
    /// One, or a forest that votes.
    pub trees: Vec<Vec<Node>>,
}

impl Rule {
    /// The policy for an execution. A tie goes to the one that was declared first.
    #[inline]
    pub fn choose(&self, features: &[f64]) -> u32 {
        match &self.trees[..] {
            [only] => walk(only, features),
            _ => self.vote(features),
        }
    }

    /// The choices of a rule with one feature: each policy with the highest value that gets it, rising.
    /// The last value is infinite.
    pub fn ranges(&self) -> Vec<(f64, u32)> {
        let mut ends: Vec<f64> = self.thresholds().chain([f64::INFINITY]).collect();
        ends.sort_unstable_by(|a, b| b.total_cmp(a));
        let mut ranges: Vec<_> = ends.into_iter().map(|end| (end, self.choose(&[end]))).collect();
        ranges.dedup_by_key(|it| it.1);
        ranges.reverse();
        ranges
    }

    pub(crate) fn thresholds(&self) -> impl Iterator<Item = f64> {
        self.trees.iter().flatten().filter_map(|node| match node {
            Node::Split { threshold, .. } => Some(*threshold),
            Node::Leaf(_) => None,
        })
    }

    #[inline(never)]
    fn vote(&self, features: &[f64]) -> u32 {
        let (mut votes, mut most) = ([0u8; MAX_POLICIES], (0, std::cmp::Reverse(0)));
        for tree in &self.trees {
            let policy = walk(tree, features);
            let count = &mut votes[policy as usize % MAX_POLICIES];
            *count = count.saturating_add(1);
            most = most.max((*count, std::cmp::Reverse(policy)));
        }
        most.1.0
    }
}

#[inline(always)]
fn walk(tree: &[Node], features: &[f64]) -> u32 {
    let mut at = 0;
    loop {
        match tree.get(at) {
            Some(&Node::Split { feature, threshold, above }) => {
                let is_above = features.get(feature as usize).is_some_and(|it| *it > threshold);
                at = if is_above { above as usize } else { at + 1 };
            }
            Some(&Node::Leaf(policy)) => return policy,
            None => return 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forest_follows_its_majority_and_a_tie_goes_to_the_earlier_policy() {
        let forest = |leaves: &[u32]| Rule {
            trees: leaves.iter().map(|&policy| vec![Node::Leaf(policy)]).collect(),
            ..Rule::default()
        };
        assert_eq!(forest(&[1, 3, 0, 3, 2]).choose(&[]), 3);
        assert_eq!(forest(&[3, 3, 2, 2]).choose(&[]), 2);
    }

    #[test]
    fn awkward_names_become_one_line_and_long_ones_stay_distinct() {
        assert_eq!(Signature::text(b"a\nb\xff"), "a\u{fffd}b\u{fffd}");
        let long = |last| Signature::text(&[vec![b'x'; 5000], vec![last]].concat());
        assert!(long(b'a') != long(b'b') && long(b'a').len() < 300);
    }
}
