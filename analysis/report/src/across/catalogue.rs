//! Ids for places that are the same in all ranks, whose own ids for them differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use laggard_record::{Communication, Context, ContextId, Kind};
use laggard_run::labels::Place;

pub struct Interner<T> {
    items: Vec<T>,
    ids: BTreeMap<T, u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ids: BTreeMap::new() }
    }
}

impl<T: Ord + Clone> Interner<T> {
    fn id(&mut self, item: &T) -> u32 {
        self.ids.get(item).copied().unwrap_or_else(|| {
            self.ids.insert(item.clone(), self.items.len() as u32);
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }

    pub fn get(&self, id: u32) -> &T {
        &self.items[id as usize]
    }
}

/// A thread that was late in a team. The ids are of places.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LateThread {
    pub barrier: u32,
    pub team: u32,
    pub region: Option<u32>,
    pub outer_thread: Option<u32>,
    pub thread: u32,
}

#[derive(Default)]
pub struct Catalogue {
    pub places: Interner<Place>,
    /// An MPI function, the place that it is called from, and its address if that has no line.
    pub sites: Interner<(Arc<str>, u32, Option<u64>)>,
    pub threads: Interner<LateThread>,
}

/// One of a rank's contexts, in the catalogue's ids.
#[derive(Clone, Copy)]
pub struct Node {
    pub kind: Kind,
    pub place: u32,
    /// For an MPI call.
    pub site: Option<u32>,
    pub is_test: bool,
    pub is_start: bool,
    /// The innermost of each at or above it.
    pub region: Option<u32>,
    pub team: Option<u32>,
}

impl Catalogue {
    /// Adds the contexts that `nodes` lacks. A parent comes before its children.
    pub fn define(&mut self, nodes: &mut Vec<Node>, contexts: &[Context], places: &[Place]) {
        for (context, place) in contexts.iter().zip(places).skip(nodes.len()) {
            let address = context.address.filter(|_| !place.has_line);
            let (kind, place) = (context.kind, self.places.id(place));
            let parent = context.parent.map(|parent| nodes[parent.index()]);
            let function = context.name.clone().filter(|_| kind == Kind::Mpi);
            let tests = ["MPI_Test", "MPI_Iprobe", "MPI_Improbe", "MPI_Request_get_status"];
            let is_any = |starts: &[&str]| {
                function
                    .as_ref()
                    .is_some_and(|name| starts.iter().any(|start| name.starts_with(start)))
            };
            nodes.push(Node {
                kind,
                place,
                is_test: is_any(&tests),
                is_start: is_any(&["MPI_Init", "MPI_Session_init"]),
                site: function.map(|function| self.sites.id(&(function, place, address))),
                region: if kind == Kind::Region {
                    Some(place)
                } else {
                    parent.and_then(|it| it.region)
                },
                team: if kind == Kind::Parallel {
                    Some(place)
                } else {
                    parent.and_then(|it| it.team)
                },
            });
        }
    }

    /// A site's MPI function, and where that is called from.
    pub fn describe(&self, site: u32) -> (String, String) {
        let (function, place, _) = self.sites.get(site);
        (function.to_string(), self.places.get(*place).text().to_owned())
    }

    pub fn late_thread(&mut self, row: &Communication, nodes: &[Node]) -> Option<u32> {
        let node = |context: ContextId| nodes.get(context.index());
        let barrier = node(row.context)?;
        Some(self.threads.id(&LateThread {
            barrier: barrier.place,
            team: barrier.team?,
            region: row.around.and_then(node).map(|region| region.place),
            outer_thread: row.outer_thread.map(|thread| thread as u32),
            thread: row.thread,
        }))
    }
}
