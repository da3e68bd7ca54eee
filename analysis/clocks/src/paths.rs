//! Chains of bounds: the most that each clock can read when the reference reads a given time.

use std::collections::VecDeque;

use crate::hull::Ceiling;

const NONE: usize = usize::MAX;

/// By domain: the domains whose clocks its own bounds.
pub(crate) struct Graph(pub Vec<Vec<(usize, Ceiling)>>);

impl Graph {
    /// The graph with time running backwards, which gives the least that each clock can read.
    pub fn mirrored(&self) -> Self {
        let mut edges: Vec<_> = self.0.iter().map(|_| Vec::new()).collect();
        for (from, out) in self.0.iter().enumerate() {
            out.iter().for_each(|(to, ceiling)| edges[*to].push((from, ceiling.mirrored())));
        }
        Self(edges)
    }

    pub fn reached_from(&self, start: usize) -> Vec<bool> {
        let (mut is_reached, mut open) = (vec![false; self.0.len()], vec![start]);
        while let Some(domain) = open.pop() {
            if !std::mem::replace(&mut is_reached[domain], true) {
                open.extend(self.0[domain].iter().map(|(to, _)| *to));
            }
        }
        is_reached
    }

    /// Shortest paths, with every bound loosened by `slack`. `None` if the bounds contradict one
    /// another: some cycle of them puts a clock behind itself.
    ///
    /// This is Bellman and Ford's algorithm with a queue. Such a cycle soon shows among the
    /// parents, which saves waiting for as many passes as there are domains.
    pub fn ceilings(&self, reference: usize, time: i64, slack: i64) -> Option<Vec<i64>> {
        let count = self.0.len();
        let (mut most, mut parent) = (vec![i64::MAX; count], vec![NONE; count]);
        let (mut queue, mut is_queued) = (VecDeque::from([reference]), vec![false; count]);
        let mut improvements = 0;
        most[reference] = time;
        while let Some(from) = queue.pop_front() {
            is_queued[from] = false;
            for &(to, ref ceiling) in &self.0[from] {
                let bound = ceiling.at(most[from]).saturating_add(slack).clamp(-1 << 61, 1 << 61);
                if bound >= most[to] {
                    continue;
                }
                (most[to], parent[to]) = (bound, from);
                improvements += 1;
                if to == reference || (improvements % (4 * count) == 0 && has_cycle(&parent)) {
                    return None;
                }
                if !std::mem::replace(&mut is_queued[to], true) {
                    queue.push_back(to);
                }
            }
        }
        (!has_cycle(&parent)).then_some(most)
    }
}

fn has_cycle(parent: &[usize]) -> bool {
    let mut walk = vec![NONE; parent.len()];
    (0..parent.len()).any(|start| {
        let mut at = start;
        while at != NONE && walk[at] == NONE {
            walk[at] = start;
            at = parent[at];
        }
        at != NONE && walk[at] == start
    })
}
