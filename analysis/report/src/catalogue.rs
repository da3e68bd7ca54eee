//! Ids for places that are the same in all processes, whose own ids for them differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use laggard_record::{Context, Kind};
use laggard_run::labels::{Labels, Place};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Interner<T> {
    items: Vec<T>,
    /// Another analyst only goes through the items.
    #[serde(skip, default = "BTreeMap::new")]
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

    /// By id.
    pub fn all(&self) -> &[T] {
        &self.items
    }

    pub fn get(&self, id: u32) -> &T {
        &self.items[id as usize]
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Catalogue {
    pub places: Interner<Place>,
    pub labels: Labels,
    pub functions: Interner<Arc<str>>,
    /// An MPI function, the place that it is called from, and its address if that has no line.
    pub sites: Interner<(Arc<str>, u32, Option<u64>)>,
}

pub type Lengths = [usize; 3];

/// One of a process's contexts, in the catalogue's ids.
#[derive(Clone, Copy, Hash)]
pub struct Node {
    pub kind: Kind,
    pub place: u32,
    /// For an MPI call.
    pub site: Option<u32>,
    /// For an MPI call or an MPI-IO call on a file, its function among the catalogue's.
    pub function: Option<u32>,
    pub is_test: bool,
    pub is_start: bool,
    /// The innermost of each at or above it.
    pub region: Option<u32>,
    pub team: Option<u32>,
}

/// Whether an MPI function returns at once when it finds nothing.
pub fn is_test(function: &str) -> bool {
    ["MPI_Test", "MPI_Iprobe", "MPI_Improbe", "MPI_Request_get_status", "MPI_Win_test"]
        .iter()
        .any(|start| function.starts_with(start))
}

impl Catalogue {
    /// One process's contexts, by id. A parent comes before its children.
    pub fn define(&mut self, contexts: &[Context], places: &[Place]) -> Vec<Node> {
        self.labels.add(contexts, places);
        let mut nodes: Vec<Node> = Vec::with_capacity(contexts.len());
        for (context, place) in contexts.iter().zip(places) {
            let address = context.address.filter(|_| !place.has_line);
            let (kind, place) = (context.kind, self.places.id(place));
            let parent = context.parent.map(|parent| nodes[parent.index()]);
            let function = context.name.clone().filter(|_| kind == Kind::Mpi);
            let is_start =
                |name: &str| name.starts_with("MPI_Init") || name.starts_with("MPI_Session_init");
            nodes.push(Node {
                kind,
                place,
                function: context.mpi_function().map(|name| self.functions.id(name)),
                is_test: function.as_deref().is_some_and(is_test),
                is_start: function.as_deref().is_some_and(is_start),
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
        nodes
    }

    /// How many places, functions and sites it has.
    pub fn lengths(&self) -> Lengths {
        [self.places.items.len(), self.functions.items.len(), self.sites.items.len()]
    }

    /// Takes what another got between two of its lengths.
    pub fn adopt(&mut self, other: &Self, from: Lengths, to: Lengths) {
        other.places.items[from[0]..to[0]].iter().for_each(|place| _ = self.places.id(place));
        other.functions.items[from[1]..to[1]]
            .iter()
            .for_each(|function| _ = self.functions.id(function));
        (from[2]..to[2]).for_each(|site| _ = self.site_like(other, site as u32));
    }

    fn site_like(&mut self, other: &Self, site: u32) -> u32 {
        let (function, place, address) = other.sites.get(site);
        let place = self.places.id(other.places.get(*place));
        self.sites.id(&(function.clone(), place, *address))
    }

    /// Puts its own ids in place of those of another, all of which it has adopted.
    pub fn renumber<'a>(&mut self, other: &Self, nodes: impl Iterator<Item = &'a mut Node>) {
        let places: Vec<u32> =
            other.places.items.iter().map(|place| self.places.id(place)).collect();
        let functions: Vec<u32> =
            other.functions.items.iter().map(|it| self.functions.id(it)).collect();
        let sites: Vec<u32> =
            (0..other.sites.items.len() as u32).map(|it| self.site_like(other, it)).collect();
        for Node { place, site, function, region, team, .. } in nodes {
            [Some(place), region.as_mut(), team.as_mut()]
                .into_iter()
                .flatten()
                .for_each(|id| *id = places[*id as usize]);
            site.iter_mut().for_each(|id| *id = sites[*id as usize]);
            function.iter_mut().for_each(|id| *id = functions[*id as usize]);
        }
    }

    /// A site's MPI function, and where that is called from.
    pub fn describe(&self, site: u32) -> (String, String) {
        let (function, place, _) = self.sites.get(site);
        (function.to_string(), self.label(*place))
    }

    /// Call once every process has been defined.
    pub fn label(&self, place: u32) -> String {
        self.labels.site(self.places.get(place))
    }
}
