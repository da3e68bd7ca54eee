//! Exact DBSCAN, by partition and merge along a k-d tree.
//!
//! No list of neighbours is ever made. Each node joins its own core points, and then its two halves
//! are joined along their border. Two nodes that are each one cluster, and the same one, are not
//! opened, so the inside of a dense cluster costs almost nothing.

use rayon::prelude::*;

use crate::labels::{Label, NOISE};
use crate::points::{Points, squared};
use crate::sets::{Sets, singles};
use crate::tree::{Node, PARALLEL_POINTS, Tree, both};

/// Each point's cluster, numbered in order of first appearance. A point is *core* if `min_points`
/// are within `eps`, itself included. Any other takes the cluster of the nearest core within `eps`.
pub fn dbscan(points: &Points, eps: f64, min_points: usize) -> Vec<Label> {
    let (tree, reach) = (Tree::new(points), eps * eps);
    let mut is_core = vec![false; points.len()];
    find_cores(&tree, tree.root, reach, min_points, &mut is_core);

    let (mut parents, mut cores) = (singles(points.len()), vec![Cores::None; tree.root.nodes()]);
    let mut sets = Sets::new(&mut parents);
    Joiner { tree: &tree, is_core: &is_core, reach }.within(tree.root, &mut sets, &mut cores);

    let core_of = |at: usize| match is_core[at] {
        true => Some(at as u32),
        false => tree.nearest(tree.points.get(at), reach, |it| is_core[it]).map(|it| it.0 as u32),
    };
    let all = (0..points.len()).into_par_iter().with_min_len(PARALLEL_POINTS);
    let mut labels = vec![NOISE; points.len()];
    for (core, &place) in all.map(core_of).collect::<Vec<_>>().into_iter().zip(&tree.places) {
        labels[place as usize] = core.map_or(NOISE, |core| sets.find(core) as Label);
    }
    let (mut numbers, mut count) = (vec![NOISE; points.len()], 0);
    for label in labels.iter_mut().filter(|it| **it != NOISE) {
        let number = &mut numbers[*label as usize];
        if *number == NOISE {
            (*number, count) = (count, count + 1);
        }
        *label = *number;
    }
    labels
}

fn is_tight(tree: &Tree, node: Node, reach: f64) -> bool {
    tree.bounds(node).farthest(tree.bounds(node)) <= reach
}

/// `is_core` is for the node's points.
fn find_cores(tree: &Tree, node: Node, reach: f64, min_points: usize, is_core: &mut [bool]) {
    if node.len() >= min_points && is_tight(tree, node, reach) {
        is_core.fill(true);
    } else if let Some([left, right]) = node.children() {
        let (before, after) = is_core.split_at_mut(left.len());
        both(
            node.len(),
            || find_cores(tree, left, reach, min_points, before),
            || find_cores(tree, right, reach, min_points, after),
        );
    } else {
        for (is_core, at) in is_core.iter_mut().zip(node.range()) {
            *is_core = tree.count(tree.root, tree.points.get(at), reach, min_points) >= min_points;
        }
    }
}

/// What is known of a node's core points.
#[derive(Clone, Copy)]
enum Cores {
    None,
    /// They are all in the cluster of this one.
    One(u32),
    Several,
}

impl Cores {
    fn and(self, other: Self, sets: &mut Sets) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (Self::One(a), Self::One(b)) if sets.find(a) == sets.find(b) => self,
            _ => Self::Several,
        }
    }
}

struct Joiner<'a> {
    tree: &'a Tree,
    is_core: &'a [bool],
    reach: f64,
}

impl Joiner<'_> {
    fn cores_of(&self, node: Node) -> impl Iterator<Item = u32> {
        node.range().filter(|&at| self.is_core[at]).map(|at| at as u32)
    }

    fn are_near(&self, a: u32, b: u32) -> bool {
        squared(self.tree.points.get(a as usize), self.tree.points.get(b as usize)) <= self.reach
    }

    /// Joins the core points of a node. `cores` is for its subtree.
    fn within(&self, node: Node, sets: &mut Sets, cores: &mut [Cores]) {
        cores[0] = if let Some([left, right]) = node.children() {
            let (mut halves, below) =
                (sets.split(right.start as u32), cores[1..].split_at_mut(left.nodes()));
            both(
                node.len(),
                || self.within(left, &mut halves.0, below.0),
                || self.within(right, &mut halves.1, below.1),
            );
            let known = |it: Node| cores[it.id - node.id];
            self.between(left, right, sets, &known);
            known(left).and(known(right), sets)
        } else {
            let is_tight = is_tight(self.tree, node, self.reach);
            for a in self.cores_of(node) {
                let earlier = self.cores_of(node).take_while(|&b| b < a);
                let near = earlier.filter(|&b| self.are_near(a, b));
                near.take(if is_tight { 1 } else { usize::MAX }).for_each(|b| sets.join(a, b));
            }
            self.cores_of(node).fold(Cores::None, |all, at| all.and(Cores::One(at), sets))
        };
    }

    /// Joins the core points of one node to those of another.
    fn between(&self, a: Node, b: Node, sets: &mut Sets, known: &impl Fn(Node) -> Cores) {
        let is_one_link = match (known(a), known(b)) {
            (Cores::None, _) | (_, Cores::None) => return,
            (Cores::One(a), Cores::One(b)) if sets.find(a) == sets.find(b) => return,
            (Cores::One(_), Cores::One(_)) => true,
            _ => false,
        };
        if self.tree.bounds(a).nearest(self.tree.bounds(b)) > self.reach {
            return;
        }
        let (larger, other) = if a.nodes() >= b.nodes() { (a, b) } else { (b, a) };
        if let Some(children) = larger.children() {
            return children.into_iter().for_each(|child| self.between(child, other, sets, known));
        }
        for a in self.cores_of(a) {
            for b in self.cores_of(b).filter(|&b| self.are_near(a, b)) {
                sets.join(a, b);
                if is_one_link {
                    return;
                }
            }
        }
    }
}
