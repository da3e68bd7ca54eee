//! Where the delay that a thread carries came from.

use std::hash::{Hash, Hasher};

use laggard_record::ContextId;

pub(crate) type Debt = laggard_blame::Debt<Source, 2>;

/// What makes one origin distinct from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OriginKey {
    pub context: ContextId,
    pub outer_thread: Option<u32>,
    pub thread: u32,
    pub region: Option<ContextId>,
    pub workshare: Option<ContextId>,
}

/// One word, since a key is looked up for most delays.
impl Hash for OriginKey {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let id = |context: Option<ContextId>| u64::from(context.unwrap_or_default().0);
        let threads = self.thread ^ self.outer_thread.unwrap_or(0) << 10;
        let places =
            id(Some(self.context)) << 16 ^ id(self.region) << 32 ^ id(self.workshare) << 48;
        state.write_u64(places ^ u64::from(threads));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Origin(OriginKey),
    /// Laggard's own work.
    Tool,
}
