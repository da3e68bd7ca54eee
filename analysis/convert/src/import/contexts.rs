//! One rank's call paths, numbered as they appear.

use std::sync::Arc;

use laggard_record::{Context, ContextId, Kind};
use rustc_hash::FxHashMap;

/// Past this, as in a deep recursion, a new path is taken to start at the root.
const MOST_PATHS: usize = 100_000;

/// A function of the trace.
pub struct Function {
    name: Arc<str>,
    pub kind: Kind,
    /// Whether it is a test or a probe that does not block.
    pub polls: bool,
    pub finalizes: bool,
}

impl Function {
    /// It goes by the name, since EZTrace marks MPI's functions as the user's.
    pub fn new(name: &str) -> Self {
        let lower = name.to_lowercase();
        let call = lower.strip_prefix("mpi_").map(|call| call.trim_end_matches('_'));
        let polls = ["test", "testall", "testany", "testsome", "iprobe", "improbe"];
        Self {
            name: name.into(),
            kind: if call.is_some() { Kind::Mpi } else { Kind::Region },
            polls: call.is_some_and(|call| polls.contains(&call)),
            finalizes: call == Some("finalize"),
        }
    }
}

pub struct Contexts<'a> {
    functions: &'a [Function],
    /// After the root: each one's parent and function.
    paths: Vec<(ContextId, u32)>,
    /// By parent, function, and whether it is the twin.
    known: FxHashMap<(ContextId, u32, bool), ContextId>,
}

impl<'a> Contexts<'a> {
    pub fn new(functions: &'a [Function]) -> Self {
        Self { functions, paths: Vec::new(), known: FxHashMap::default() }
    }

    pub fn function(&self, id: u32) -> &'a Function {
        &self.functions[id as usize]
    }

    pub fn child(&mut self, parent: ContextId, function: u32) -> ContextId {
        self.find((parent, function, false))
    }

    /// Another context with the same path.
    pub fn twin(&mut self, context: ContextId) -> ContextId {
        let (parent, function) = self.paths[context.index() - 1];
        self.find((parent, function, true))
    }

    fn find(&mut self, mut key: (ContextId, u32, bool)) -> ContextId {
        if self.paths.len() >= MOST_PATHS && !self.known.contains_key(&key) {
            key.0 = ContextId::ROOT;
        }
        *self.known.entry(key).or_insert_with(|| {
            self.paths.push((key.0, key.1));
            ContextId(self.paths.len() as u32)
        })
    }

    pub fn describe(&self, context: ContextId) -> Option<Context> {
        let root = Context {
            context,
            parent: None,
            kind: Kind::Root,
            name: None,
            module: None,
            address: None,
        };
        let Some(at) = context.index().checked_sub(1) else { return Some(root) };
        let &(parent, function) = self.paths.get(at)?;
        let Function { name, kind, .. } = self.function(function);
        Some(Context { parent: Some(parent), kind: *kind, name: Some(name.clone()), ..root })
    }

    pub fn all(&self) -> impl Iterator<Item = Context> {
        (0..).map_while(|id| self.describe(ContextId(id)))
    }

    pub fn warning(&self) -> Option<String> {
        let text =
            || format!("a rank had over {MOST_PATHS} call paths, so the rest lack their callers");
        (self.paths.len() > MOST_PATHS).then(text)
    }
}
