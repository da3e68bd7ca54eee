//! What the operators need to know about each context.

use laggard_record::{Context, ContextId, Kind};

#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub kind: Kind,
    /// The innermost annotated region, which may be this context.
    pub region: Option<ContextId>,
    /// The innermost annotated region around the innermost parallel construct.
    pub team_region: Option<ContextId>,
    /// The innermost parallel construct, or the root.
    pub team: ContextId,
    /// The number of annotated regions between the team and here, this one included.
    pub depth: u16,
    /// The same, from the root.
    pub path_depth: u16,
    /// Whether it is a call on a file that it names.
    pub names_file: bool,
    /// Whether it is an MPI call, or inside one.
    pub is_in_mpi: bool,
}

const OUTSIDE: Node = Node {
    kind: Kind::Root,
    region: None,
    team_region: None,
    team: ContextId::ROOT,
    depth: 0,
    path_depth: 0,
    names_file: false,
    is_in_mpi: false,
};

#[derive(Default)]
pub(crate) struct Tree {
    nodes: Vec<Node>,
}

impl Tree {
    /// Returns whether `context` was the next one.
    pub fn define(&mut self, context: &Context) -> bool {
        if context.context.index() != self.nodes.len() {
            return false;
        }
        let parent = context.parent.map_or(OUTSIDE, |parent| self.node(parent));
        let mut node = Node { kind: context.kind, names_file: context.file().is_some(), ..parent };
        match context.kind {
            Kind::Region => {
                node.region = Some(context.context);
                node.depth = parent.depth.saturating_add(1);
                node.path_depth = parent.path_depth.saturating_add(1);
            }
            Kind::Parallel => {
                node.team_region = parent.region;
                node.team = context.context;
                node.depth = 0;
            }
            Kind::Mpi => node.is_in_mpi = true,
            _ => {}
        }
        self.nodes.push(node);
        true
    }

    #[inline(always)]
    pub fn node(&self, context: ContextId) -> Node {
        self.nodes.get(context.index()).copied().unwrap_or(OUTSIDE)
    }
}
