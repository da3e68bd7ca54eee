//! Phases: events that are tied by a group, a message, a collective, or a cycle of those.

use crate::cut::{Adjacency, Cut};

const UNSEEN: u32 = u32::MAX;

/// Each event's phase, and the number of phases. A phase's number is above those that precede it.
/// `ties` are further pairs of events that share a phase.
///
/// With every tie as an edge both ways, the phases are the strongly connected components. This is
/// Tarjan's algorithm with its own stack, since a phase may be millions of events deep.
pub(crate) fn find(cut: &Cut, ties: &[(u32, u32)]) -> (Vec<u32>, usize) {
    let count = cut.rows.len();
    let order = (0..count).filter_map(|event| Some((event as u32, cut.previous(event)? as u32)));
    let groups = order
        .clone()
        .filter(|(event, _)| cut.joins_previous[*event as usize])
        .map(|(event, before)| (before, event));
    let messages =
        cut.messages.iter().chain(ties).flat_map(|&(one, other)| [(one, other), (other, one)]);
    // Edges point to the past, so that components are completed earliest first.
    let graph = Adjacency::new(
        count,
        order.chain(groups).chain(messages).chain(cut.members.iter().copied()),
    );

    let (mut phase, mut low) = (vec![UNSEEN; count], vec![UNSEEN; count]);
    let (mut open, mut path, mut phases) = (Vec::new(), Vec::new(), 0);
    for root in 0..count {
        let mut entering = (low[root] == UNSEEN).then_some(root);
        loop {
            if let Some(event) = entering.take() {
                low[event] = open.len() as u32;
                path.push((event, open.len(), graph.of(event).iter()));
                open.push(event);
            }
            let Some((event, place, edges)) = path.last_mut() else { break };
            let (event, place) = (*event, *place);
            match edges.next().map(|&next| next as usize) {
                Some(next) if low[next] == UNSEEN => entering = Some(next),
                Some(next) if phase[next] == UNSEEN => low[event] = low[event].min(low[next]),
                Some(_) => {}
                None => {
                    path.pop();
                    if low[event] as usize == place {
                        open.drain(place..).for_each(|member| phase[member] = phases);
                        phases += 1;
                    } else if let Some((parent, ..)) = path.last() {
                        low[*parent] = low[*parent].min(low[event]);
                    }
                }
            }
        }
    }
    (phase, phases as usize)
}
