//! Local steps: where each event stands within its phase.

use crate::EventKind;
use crate::cut::{Adjacency, Cut};

/// A cut, with what is known about its order.
pub(crate) struct Order<'a> {
    pub cut: &'a Cut,
    pub phase: &'a [u32],
    /// Each receive's sends.
    pub senders: &'a Adjacency,
}

impl Order<'_> {
    fn previous_in_phase(&self, event: usize) -> Option<usize> {
        self.cut.previous(event).filter(|&before| self.phase[before] == self.phase[event])
    }

    fn is_strided(&self, event: usize) -> bool {
        self.cut.rows[event].kind != EventKind::Receive
    }

    /// For each event, the longest chain of sends and collectives in its phase that leads to it,
    /// itself included. Also the number of causal cycles that had to be broken.
    pub fn strides(&self) -> (Vec<u32>, u64) {
        let count = self.cut.rows.len();
        // A collective's members are one node. Each cycle in `members` is listed in order.
        let mut node: Vec<u32> = (0..count as u32).collect();
        self.cut
            .members
            .iter()
            .for_each(|&(member, next)| node[next as usize] = node[member as usize]);
        let order = (0..count)
            .filter_map(|event| Some((node[self.previous_in_phase(event)?], node[event])));
        let edges = order.chain(self.cut.messages.iter().copied());
        let later = Adjacency::new(count, edges.clone());
        let mut waiting = vec![0u32; count];
        edges.for_each(|(_, to)| waiting[to as usize] += 1);

        let mut stride = vec![0; count];
        let mut ready: Vec<usize> = (0..count).filter(|&at| waiting[at] == 0).collect();
        let (mut stuck, mut cycles): (Option<Vec<usize>>, _) = (None, 0);
        loop {
            while let Some(at) = ready.pop() {
                stride[at] += u32::from(self.is_strided(at));
                for next in later.of(at).iter().map(|&next| next as usize) {
                    if waiting[next] > 0 {
                        stride[next] = stride[next].max(stride[at]);
                        waiting[next] -= 1;
                        ready.extend((waiting[next] == 0).then_some(next));
                    }
                }
            }
            // A collective that does not synchronise can be left before a message that is received
            // before another member enters it. The node that ended first goes first.
            let stuck = stuck.get_or_insert_with(|| {
                let mut left: Vec<usize> = (0..count).filter(|&at| waiting[at] > 0).collect();
                let mut first_exit: Vec<i64> = self
                    .cut
                    .rows
                    .iter()
                    .map(|row| row.exit)
                    .take(if left.is_empty() { 0 } else { count })
                    .collect();
                (0..first_exit.len()).for_each(|at| {
                    first_exit[node[at] as usize] =
                        first_exit[node[at] as usize].min(first_exit[at])
                });
                left.sort_unstable_by_key(|&at| std::cmp::Reverse((first_exit[at], at)));
                left
            });
            let Some(at) = std::iter::from_fn(|| stuck.pop()).find(|&at| waiting[at] > 0) else {
                break;
            };
            waiting[at] = 0;
            ready.push(at);
            cycles += 1;
        }
        (node.iter().map(|&at| stride[at as usize]).collect(), cycles)
    }

    /// Sets `local` for one phase's events, which are given by rank and in order.
    ///
    /// A stride's sends and collectives share a step, after the receives that they follow.
    pub fn assign(
        &self,
        events: &[u32],
        stride: &[u32],
        local: &mut [u64],
        turns: &mut Vec<(u32, bool, u32)>,
    ) {
        turns.clear();
        let mut next_stride = u32::MAX;
        for (at, &event) in events.iter().enumerate().rev() {
            let is_last_of_rank = events
                .get(at + 1)
                .is_none_or(|&next| self.previous_in_phase(next as usize).is_none());
            let is_strided = self.is_strided(event as usize);
            next_stride = match (is_strided, is_last_of_rank) {
                (true, _) => stride[event as usize],
                (false, true) => u32::MAX,
                (false, false) => next_stride,
            };
            turns.push((next_stride, is_strided, event));
        }
        turns.sort_unstable();
        let mut free = 0;
        for turn in turns.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let shared = free;
            for &(_, is_strided, event) in turn {
                let event = event as usize;
                let before = self
                    .senders
                    .of(event)
                    .iter()
                    .map(|&send| send as usize)
                    .chain(self.previous_in_phase(event));
                local[event] = if is_strided {
                    shared
                } else {
                    before.map(|at| local[at] + 1).max().unwrap_or(0)
                };
                free = free.max(local[event] + 1);
            }
        }
    }
}
