//! A rule of one feature as a sorted list, which is searched with no branch to mispredict.

use crate::Rule;

/// The rungs that nearly every rule fits in. Their number is then known to the compiler.
const USUAL: usize = 8;
/// A rule with more splits would take too long to convert, and is walked.
const MOST_SPLITS: usize = 2048;

/// Gives the same choices as its rule, whether that is a tree or a forest.
pub(crate) struct Ladder {
    /// The highest value of each of the first ranges, and then infinities.
    ends: [f64; USUAL],
    policies: [u32; USUAL],
    /// The ranges past those. The last is endless.
    rest: Box<[(f64, u32)]>,
}

impl Ladder {
    pub fn of(rule: &Rule) -> Option<Self> {
        if rule.signature.features.len() != 1 || rule.thresholds().count() > MOST_SPLITS {
            return None;
        }
        let ranges = rule.ranges();
        let rung = |at: usize| ranges[at.min(ranges.len() - 1)];
        Some(Self {
            ends: std::array::from_fn(|at| rung(at).0),
            policies: std::array::from_fn(|at| rung(at).1),
            rest: ranges.get(USUAL..).unwrap_or_default().into(),
        })
    }

    #[inline]
    pub fn choose(&self, value: f64) -> u32 {
        let passed = self.ends.iter().map(|end| usize::from(value > *end)).sum::<usize>();
        self.policies.get(passed).copied().unwrap_or_else(|| {
            self.rest.get(self.rest.partition_point(|it| value > it.0)).map_or(0, |it| it.1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Node, Signature};

    /// Changes its policy at each multiple of `step`.
    fn stairs(splits: u32, step: f64) -> Vec<Node> {
        let stair = |at: u32| {
            let threshold = f64::from(at) * step;
            [Node::Split { feature: 0, threshold, above: 2 * at + 2 }, Node::Leaf(at % 3)]
        };
        (0..splits).flat_map(stair).chain([Node::Leaf(3)]).collect()
    }

    #[test]
    fn it_chooses_as_its_trees_do() {
        let signature = Signature { features: vec!["size".into()], ..Signature::default() };
        let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
        for (splits, trees) in (0..20).flat_map(|it| [(it, 1), (it, 4)]) {
            let trees = (1..=trees).map(|step| stairs(splits, f64::from(step))).collect();
            let rule = Rule { signature: signature.clone(), trees };
            let ladder = Ladder::of(&rule).unwrap();
            for value in (-2..200).map(|it| f64::from(it) / 2.0).chain(odd) {
                assert_eq!(ladder.choose(value), rule.choose(&[value]), "{splits} {value}");
            }
        }
    }
}
