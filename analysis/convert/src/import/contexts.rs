//! One process's call paths, numbered as they appear.

use std::sync::Arc;

use laggard_dump::tables::Site;
use laggard_formats::Region;
use laggard_record::{Context, ContextId, Kind};
use rustc_hash::FxHashMap;

/// Past this, as in a deep recursion, a new path is taken to start at the root.
const MOST_PATHS: usize = 100_000;

/// A region of the trace.
pub struct Function {
    name: Arc<str>,
    pub kind: Kind,
    site: laggard_formats::Site,
    /// Whether it is a test or a probe that does not block.
    pub polls: bool,
    pub initializes: bool,
    pub finalizes: bool,
}

impl Function {
    pub fn new(Region { name, kind, site }: &Region) -> Self {
        let lower = name.to_lowercase();
        let call = lower.strip_prefix("mpi_").map(|call| call.trim_end_matches('_'));
        let is = |names: &[&str]| call.is_some_and(|call| names.contains(&call));
        Self {
            name: name.as_str().into(),
            kind: *kind,
            site: site.clone(),
            polls: is(&["test", "testall", "testany", "testsome", "iprobe", "improbe"]),
            initializes: is(&["init", "init_thread"]),
            finalizes: is(&["finalize"]),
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

    /// Of the contexts whose place the trace gives.
    pub fn sites(&self) -> Vec<Site> {
        let site = |(id, (_, function)): (u32, &(ContextId, u32))| {
            let site =
                Some(&self.function(*function).site).filter(|it| **it != Default::default())?;
            let laggard_formats::Site { line, function, callers } = site.clone();
            let (file, line) = line.unzip();
            Some(Site { context: ContextId(id), function, file, line, body: None, callers })
        };
        (1..).zip(&self.paths).filter_map(site).collect()
    }

    pub fn warning(&self) -> Option<String> {
        let text =
            || format!("a rank had over {MOST_PATHS} call paths, so the rest lack their callers");
        (self.paths.len() > MOST_PATHS).then(text)
    }
}
