//! Learns which policy is fastest, and judges that on sizes that were held out.
//!
//! Loops with the same policies and features share their trees. A tree fits each policy's penalty,
//! not the name of the best: near ties then do not count as differences. Whatever it asks about a
//! loop itself is answered before it is saved, so the application only compares features.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use laggard_policy::{Node, Rule, Signature, rounded};

use crate::FOLDS;
use crate::statistics::{mean, median};
use crate::tree::{Example, Shape, Tree};

/// A slowdown of this much has half the penalty of an endless one.
const HALF_PENALTY: f64 = 0.25;
/// A split stays if it saves this much penalty, summed over its cases.
const WORTH_A_SPLIT: f64 = 0.1;

/// A loop, with the cases in which every policy was tried.
#[derive(Clone, Debug, Default)]
pub struct Loop {
    /// Its name, policies and features.
    pub signature: Signature,
    /// What it iterates over.
    pub loop_type: String,
    /// Figures about its instructions, in an order that all loops share; empty if unknown.
    pub mix: Vec<f64>,
    /// At least one.
    pub cases: Vec<Case>,
}

/// A loop with one set of values of its features.
#[derive(Clone, Debug)]
pub struct Case {
    /// The values, which are finite.
    pub features: Vec<f64>,
    /// The usual time of each policy, above 0.
    pub times_ns: Vec<f64>,
    /// How often it ran.
    pub executions: u64,
}

impl Case {
    /// One case as one or more processes found it. Each is first brought to the usual speed, so that
    /// its policies are compared with each other, and not with those of a faster host or hour.
    pub fn merged(found: &[Self]) -> Self {
        let usual = |paces: &[f64]| -> Vec<f64> {
            let of = |at: usize| {
                median(found.iter().zip(paces).map(|(it, pace)| it.times_ns[at] / pace))
            };
            (0..found[0].times_ns.len()).map(of).collect()
        };
        let rough = usual(&vec![1.0; found.len()]);
        let pace = |it: &Self| median(it.times_ns.iter().zip(&rough).map(|(own, all)| own / all));
        Self {
            features: found[0].features.clone(),
            times_ns: usual(&found.iter().map(pace).collect::<Vec<_>>()),
            executions: found.iter().fold(0, |sum, it| it.executions.saturating_add(sum)),
        }
    }

    /// The time of its fastest policy.
    pub fn best_ns(&self) -> f64 {
        self.times_ns.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// How much longer a policy takes than the fastest, as a fraction.
    pub fn slowdown(&self, policy: usize) -> f64 {
        self.times_ns[policy] / self.best_ns() - 1.0
    }

    /// What is the same for all cases of one size.
    pub fn size(&self) -> Vec<u64> {
        self.features.iter().map(|value| rounded(*value).to_bits()).collect()
    }
}

/// What trees may ask about. Each set includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Features {
    /// The declared features, and the loop's type.
    Size,
    /// Which loop it is.
    Callsite,
    /// Its instructions.
    Mix,
}

/// How to learn.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    /// What trees may ask about.
    pub features: Features,
    /// The most questions on the way to a choice.
    pub depth: usize,
    /// One tree of all the cases, or more that each have a random sample.
    pub trees: usize,
}

/// A rule for each loop.
pub fn train(loops: &[Loop], method: Method) -> Vec<Rule> {
    train_on(loops, method, |_| true)
}

/// The choice in each case of each loop, by rules that were trained without that size in any loop.
/// There is none where the loops with those policies ran at only one size.
pub fn held_out(loops: &[Loop], method: Method) -> Vec<Vec<Option<usize>>> {
    let sizes: BTreeSet<Vec<u64>> = loops.iter().flat_map(|it| &it.cases).map(Case::size).collect();
    let folds: BTreeMap<Vec<u64>, usize> = sizes.into_iter().zip((0..FOLDS).cycle()).collect();
    let mut choices: Vec<_> = loops.iter().map(|it| vec![None; it.cases.len()]).collect();
    for fold in 0..FOLDS {
        let is_held = |case: &Case| folds[&case.size()] == fold;
        let rules = train_on(loops, method, |case| !is_held(case));
        for ((rule, it), choices) in rules.iter().zip(loops).zip(&mut choices) {
            for (case, choice) in it.cases.iter().zip(choices) {
                if is_held(case) && !rule.trees.is_empty() {
                    *choice = Some(rule.choose(&case.features) as usize);
                }
            }
        }
    }
    choices
}

/// A rule has no trees if there was nothing to learn from.
fn train_on(loops: &[Loop], method: Method, is_used: impl Fn(&Case) -> bool) -> Vec<Rule> {
    let mut families: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (at, Loop { signature, .. }) in loops.iter().enumerate() {
        families.entry((&signature.policies, &signature.features)).or_default().push(at);
    }
    let empty = |it: &Loop| Rule { signature: it.signature.clone(), trees: Vec::new() };
    let mut rules: Vec<Rule> = loops.iter().map(empty).collect();
    for members in families.values() {
        let family: Vec<&Loop> = members.iter().map(|&at| &loops[at]).collect();
        let of_loop = |it: &&Loop| it.cases.iter().filter(|it| is_used(it)).map(example).collect();
        let mut examples: Vec<Vec<Example>> = family.iter().map(of_loop).collect();
        let facts = facts(&family, &examples, method.features);
        for (examples, facts) in examples.iter_mut().zip(&facts) {
            examples.iter_mut().for_each(|example| example.inputs.extend(facts));
        }
        let examples: Vec<&Example> = examples.iter().flatten().collect();
        let shape = Shape { depth: method.depth, leaf: 1 };
        let mut trees = match method.trees {
            _ if examples.is_empty() => continue,
            1 => vec![Tree::grow(&examples, shape)],
            count => Tree::forest(&examples, shape, count, &mut Rng::with_seed(1)),
        };
        trees.iter_mut().for_each(|tree| _ = prune(tree));
        for (&at, facts) in members.iter().zip(&facts) {
            let flat = |tree| {
                let mut nodes = Vec::new();
                flatten(tree, loops[at].signature.features.len(), facts, &mut nodes);
                let cases: Vec<&Case> = loops[at].cases.iter().filter(|it| is_used(it)).collect();
                move_to_crossings(&mut nodes, cases);
                nodes
            };
            rules[at].trees = trees.iter().map(flat).collect();
        }
    }
    rules
}

/// On the scale of `asinh`, a threshold between two large sizes is their geometric mean.
fn example(case: &Case) -> Example {
    let penalty = |policy| case.slowdown(policy) / (case.slowdown(policy) + HALF_PENALTY);
    Example {
        inputs: case.features.iter().map(|value| value.clamp(-1e300, 1e300).asinh()).collect(),
        outputs: (0..case.times_ns.len()).map(penalty).collect(),
    }
}

/// The inputs that all of a loop's cases share. A type or a callsite stands for the mean penalties
/// of its examples, so that one split can set apart all the loops that behave alike.
fn facts(family: &[&Loop], examples: &[Vec<Example>], features: Features) -> Vec<Vec<f64>> {
    let encode = |group: &[usize]| -> Vec<f64> {
        let of = |policy: usize| {
            let all = group.iter().flat_map(|&at| &examples[at]);
            // Without examples the mean is NaN, and this gives 0.
            mean(&all.map(|it| it.outputs[policy]).collect::<Vec<_>>()).max(0.0)
        };
        (0..family[0].signature.policies.len()).map(of).chain([group[0] as f64]).collect()
    };
    let mut types: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    family.iter().zip(0..).for_each(|(it, at)| types.entry(&it.loop_type).or_default().push(at));
    let types: BTreeMap<_, _> = types.iter().map(|(name, group)| (*name, encode(group))).collect();
    let figures = family.iter().map(|it| it.mix.len()).max().unwrap_or(0);
    let of_loop = |(it, at): (&&Loop, usize)| {
        let mut facts = types[&*it.loop_type].clone();
        if features >= Features::Mix {
            facts.extend((0..figures).map(|figure| it.mix.get(figure).copied().unwrap_or(-1.0)));
        }
        if features >= Features::Callsite {
            facts.extend(encode(&[at]));
        }
        facts
    };
    family.iter().zip(0..).map(of_loop).collect()
}

/// The policy with the least penalty, and that penalty. Of equals, the first.
fn choice(tree: &Tree) -> (u32, f64) {
    (0..).zip(tree.means.iter().copied()).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}

/// Removes the splits that only follow noise. Returns the penalty of the examples and the splits.
fn prune(tree: &mut Tree) -> f64 {
    let alone = choice(tree).1 * tree.examples as f64;
    let Some(split) = &mut tree.split else { return alone };
    let divided = split.sides.iter_mut().map(prune).sum::<f64>() + WORTH_A_SPLIT;
    tree.split.take_if(|_| alone <= divided);
    alone.min(divided)
}

/// A tree splits half-way between two sizes. With one feature, this moves each split to where the
/// times of the policies on either side cross, if those are straight lines between the sizes.
fn move_to_crossings(nodes: &mut [Node], mut cases: Vec<&Case>) {
    if cases.first().is_none_or(|it| it.features.len() != 1) {
        return;
    }
    cases.sort_by(|a, b| a.features[0].total_cmp(&b.features[0]));
    let before = Rule { trees: vec![nodes.into()], ..Rule::default() };
    for node in nodes {
        let Node::Split { threshold, .. } = node else { continue };
        let (below, above) =
            cases.split_at(cases.partition_point(|it| it.features[0] <= *threshold));
        let Some((low, high)) = below.last().zip(above.first()) else { continue };
        let [first, second] = [low, high].map(|it| before.choose(&it.features) as usize);
        let lead = low.times_ns[second] - low.times_ns[first];
        let lag = high.times_ns[first] - high.times_ns[second];
        let (low, high) = (low.features[0], high.features[0]);
        let crossing = low + (high - low) * lead / (lead + lag);
        if lead > 0.0 && lag > 0.0 && (low..high).contains(&crossing) {
            *threshold = crossing;
        }
    }
}

/// Appends the tree as it applies to a loop with that many features, and these facts after them.
fn flatten(tree: &Tree, features: usize, facts: &[f64], out: &mut Vec<Node>) {
    let Some(split) = &tree.split else { return out.push(Node::Leaf(choice(tree).0)) };
    if let Some(fact) = split.input.checked_sub(features) {
        let side = &split.sides[usize::from(facts[fact] > split.threshold)];
        return flatten(side, features, facts, out);
    }
    let at = out.len();
    out.push(Node::Leaf(0));
    flatten(&split.sides[0], features, facts, out);
    let (feature, above) = (split.input as u32, out.len() as u32);
    out[at] = Node::Split { feature, threshold: split.threshold.sinh(), above };
    flatten(&split.sides[1], features, facts, out);
    if let [lower @ Node::Leaf(_), upper] = out[at + 1..]
        && lower == upper
    {
        out.truncate(at);
        out.push(lower);
    }
}
