//! Where a kernel was launched from.

use crate::{Context, ContextId, Kind};

/// What is known of the place that launches a kernel: its source, or else the calls that led to it.
///
/// Which of the calls is the program's own, and not its library's, takes symbols to tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    /// The kernel's region.
    pub context: ContextId,
    /// The function that launched it.
    pub function: Option<String>,
    /// That function's source file.
    pub file: Option<String>,
    /// The line.
    pub line: Option<u32>,
    /// The execution policy.
    pub policy: Option<String>,
    /// The [`Module`](crate::Module) of each of `addresses`.
    pub modules: Vec<u64>,
    /// Return addresses as their modules' files have them, innermost first.
    pub addresses: Vec<u64>,
}

impl Launch {
    /// The name of a kernel that the program gave none.
    pub const UNNAMED: &str = "(unnamed loop)";
}

impl Context {
    /// Whether this is a region with a [`Launch`].
    pub fn is_launch(&self) -> bool {
        self.kind == Kind::Region && self.address.is_some()
    }
}
