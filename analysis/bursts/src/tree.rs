//! A k-d tree whose nodes know their bounds, so that a search can take or leave a node whole.
//!
//! Libraries' trees answer a query for each point, whose cost grows with the density.

use std::ops::Range;

use crate::points::{Points, squared};

const LEAF_POINTS: usize = 16;
/// Work on fewer points is not worth handing to another core.
pub(crate) const PARALLEL_POINTS: usize = 4096;

/// Its leaves are all at one depth. Nodes are numbered parent first, so a subtree's are adjacent.
pub(crate) struct Tree {
    /// In the tree's order, in which each node's are adjacent.
    pub points: Points,
    /// Where each of them was in the input.
    pub places: Vec<u32>,
    /// Each node's least coordinates, and then its greatest.
    bounds: Vec<f64>,
    pub root: Node,
}

#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub id: usize,
    pub start: usize,
    pub end: usize,
    height: u32,
}

impl Node {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub fn len(self) -> usize {
        self.end - self.start
    }

    /// The nodes in its subtree.
    pub fn nodes(self) -> usize {
        (2 << self.height) - 1
    }

    #[inline]
    pub fn children(self) -> Option<[Self; 2]> {
        let (height, middle) = (self.height.checked_sub(1)?, self.start + self.len() / 2);
        let left = Self { id: self.id + 1, end: middle, height, ..self };
        Some([left, Self { id: left.id + left.nodes(), start: middle, height, ..self }])
    }
}

/// A box, by its least and greatest coordinates.
#[derive(Clone, Copy)]
pub(crate) struct Bounds<'a>(pub &'a [f64], pub &'a [f64]);

impl Bounds<'_> {
    #[inline]
    fn sum(self, other: Bounds, side: impl Fn(f64, f64) -> f64) -> f64 {
        let sides = self.0.iter().zip(self.1).zip(other.0.iter().zip(other.1));
        sides.map(|((low, high), (from, to))| side(low - to, from - high).powi(2)).sum()
    }

    /// The square of the least distance between points in the two.
    #[inline]
    pub fn nearest(self, other: Bounds) -> f64 {
        self.sum(other, |a, b| a.max(b).max(0.0))
    }

    /// The square of the greatest.
    #[inline]
    pub fn farthest(self, other: Bounds) -> f64 {
        self.sum(other, f64::min)
    }
}

/// Runs both, on two cores if there are enough points.
pub(crate) fn both(points: usize, a: impl FnOnce() + Send, b: impl FnOnce() + Send) {
    if points >= PARALLEL_POINTS {
        rayon::join(a, b);
    } else {
        a();
        b();
    }
}

fn build(node: Node, points: &Points, places: &mut [u32], bounds: &mut [f64]) {
    let dimensions = points.dimensions();
    let (own, below) = bounds.split_at_mut(2 * dimensions);
    let (low, high) = own.split_at_mut(dimensions);
    low.fill(f64::INFINITY);
    high.fill(f64::NEG_INFINITY);
    for &place in &*places {
        for ((low, high), &value) in low.iter_mut().zip(&mut *high).zip(points.get(place as usize))
        {
            (*low, *high) = (low.min(value), high.max(value));
        }
    }
    let Some([left, right]) = node.children() else { return };
    let width = |axis: &usize| high[*axis] - low[*axis];
    let axis = (0..dimensions).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or(0);
    let value = |place: &u32| points.get(*place as usize)[axis];
    places.select_nth_unstable_by(left.len(), |a, b| value(a).total_cmp(&value(b)));
    let (places, bounds) = (places.split_at_mut(left.len()), below.split_at_mut(below.len() / 2));
    both(
        node.len(),
        || build(left, points, places.0, bounds.0),
        || build(right, points, places.1, bounds.1),
    );
}

impl Tree {
    pub fn new(points: &Points) -> Self {
        let height = points.len().div_ceil(LEAF_POINTS).next_power_of_two().ilog2();
        let root = Node { id: 0, start: 0, end: points.len(), height };
        let mut places: Vec<u32> = (0..points.len() as u32).collect();
        let mut bounds = vec![0.0; root.nodes() * 2 * points.dimensions()];
        build(root, points, &mut places, &mut bounds);
        Self { points: points.select(&places), places, bounds, root }
    }

    #[inline]
    pub fn bounds(&self, node: Node) -> Bounds<'_> {
        let size = self.points.dimensions();
        let (low, high) = self.bounds[node.id * 2 * size..][..2 * size].split_at(size);
        Bounds(low, high)
    }

    /// A node's children and the squares of their distances from `point`, the nearer first.
    #[inline]
    fn nearer_first(&self, node: Node, point: &[f64]) -> Option<[(Node, f64); 2]> {
        let away = |child| (child, self.bounds(child).nearest(Bounds(point, point)));
        let [a, b] = node.children()?.map(away);
        Some(if a.1 <= b.1 { [a, b] } else { [b, a] })
    }

    /// Counts the points of `node` within the root of `reach`, but may stop at `enough`.
    pub fn count(&self, node: Node, point: &[f64], reach: f64, enough: usize) -> usize {
        if self.bounds(node).farthest(Bounds(point, point)) <= reach {
            return node.len();
        }
        let Some(children) = self.nearer_first(node, point) else {
            return node.range().filter(|&at| squared(self.points.get(at), point) <= reach).count();
        };
        children.into_iter().fold(0, |found, (child, away)| match found < enough && away <= reach {
            true => found + self.count(child, point, reach, enough - found),
            false => found,
        })
    }

    /// Offers `take` each point nearer than the root of `reach`, which it answers with a new reach.
    pub fn search(
        &self,
        node: Node,
        point: &[f64],
        reach: &mut f64,
        take: &mut impl FnMut(usize, f64) -> f64,
    ) {
        let Some(children) = self.nearer_first(node, point) else {
            for at in node.range() {
                let away = squared(self.points.get(at), point);
                if away < *reach {
                    *reach = take(at, away);
                }
            }
            return;
        };
        for (child, away) in children {
            if away < *reach {
                self.search(child, point, reach, take);
            }
        }
    }

    /// The nearest wanted point within the root of `reach`, and the square of its distance.
    pub fn nearest(
        &self,
        point: &[f64],
        reach: f64,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Option<(usize, f64)> {
        let (mut best, first_reach) = (None, reach.next_up());
        self.search(self.root, point, &mut { first_reach }, &mut |at, away| {
            best = is_wanted(at).then_some((at, away)).or(best);
            best.map_or(first_reach, |(_, away)| away)
        });
        best
    }
}
