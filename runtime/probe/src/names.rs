//! Names, each stored once for the process.

use std::fmt::Write;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

pub(crate) const MAX_NAMES: usize = 32_768;
/// Only the functions that Laggard wraps may have the ids after those.
const FUNCTION_NAMES: usize = 1024;
pub(crate) const MAX_NAME_BYTES: usize = 1024;

/// Never 0, which marks a literal that has not been seen yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NameId(pub u32);

impl NameId {
    /// Shared by all names past the limit.
    pub const OVERFLOW: Self = Self((MAX_NAMES + FUNCTION_NAMES) as u32 + 1);
}

/// What a text is, which decides how many there may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    /// The name of a region, kernel, attribute, array or file.
    Name,
    /// That of an MPI function, which has room when the others have none.
    Function,
    /// An attribute's string. Those have a table of their own, and so crowd out no name.
    Value,
}

impl Use {
    /// The number and the bytes of texts at which its table takes no more of these.
    fn limits(self) -> (usize, usize) {
        match self {
            Self::Name => (MAX_NAMES, 2 << 20),
            Self::Function => (MAX_NAMES + FUNCTION_NAMES, 3 << 20),
            Self::Value => (MAX_NAMES, 1 << 20),
        }
    }
}

pub(crate) struct Names {
    texts: Vec<Arc<str>>,
    ids: FxHashMap<Arc<str>, NameId>,
    bytes: usize,
}

impl Names {
    pub const fn new() -> Self {
        Self { texts: Vec::new(), ids: FxHashMap::with_hasher(FxBuildHasher), bytes: 0 }
    }

    pub fn intern(&mut self, name: &[u8], purpose: Use) -> NameId {
        let text = as_text(name);
        if let Some(&known) = self.ids.get(text.as_str()) {
            return known;
        }
        let (most, most_bytes) = purpose.limits();
        if self.texts.len() >= most || self.bytes + text.len() > most_bytes {
            return NameId::OVERFLOW;
        }
        self.bytes += text.len();
        let text = Arc::<str>::from(text);
        self.texts.push(text.clone());
        let id = NameId(self.texts.len() as u32);
        self.ids.insert(text, id);
        id
    }

    pub fn text(&self, id: NameId) -> Arc<str> {
        self.known(id).unwrap_or_else(|| "(too many names)".into())
    }

    pub fn known(&self, id: NameId) -> Option<Arc<str>> {
        self.texts.get((id.0 as usize).wrapping_sub(1)).cloned()
    }
}

/// Makes a name valid UTF-8 of bounded length, and keeps distinct names distinct.
pub fn as_text(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name[..name.len().min(MAX_NAME_BYTES)].utf8_chunks() {
        let mut pieces = chunk.valid().split(r"\x");
        text.extend(pieces.next());
        for piece in pieces {
            let looks_escaped = piece.starts_with(|c| "589abcdef".contains(c));
            text.extend([if looks_escaped { r"\x5cx" } else { r"\x" }, piece]);
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    if name.len() > MAX_NAME_BYTES {
        let _ = write!(text, "...{:016x}", FxBuildHasher.hash_one(name));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_names_become_text_and_stay_distinct() {
        assert_eq!(as_text(b"caf\xe9"), "caf\\xe9");
        assert_eq!(as_text(br"caf\xe9 a\xy"), r"caf\x5cxe9 a\xy");
        let long = |last| [vec![b'x'; 100_000], vec![last]].concat();
        assert_ne!(as_text(&long(b'a')), as_text(&long(b'b')));
        assert_eq!(as_text(&long(b'a')).len(), MAX_NAME_BYTES + 19);
    }

    #[test]
    fn names_past_the_limit_share_one_id_and_earlier_ones_keep_theirs() {
        let mut names = Names::new();
        let ids: Vec<_> =
            (0..MAX_NAMES + 2).map(|n| names.intern(n.to_string().as_bytes(), Use::Name)).collect();
        assert_eq!(ids[MAX_NAMES..], [NameId::OVERFLOW; 2]);
        assert_eq!(names.intern(b"7", Use::Name), ids[7]);
        assert_ne!(names.intern(b"MPI_Send", Use::Function), NameId::OVERFLOW);
        assert_eq!(&*names.text(ids[MAX_NAMES - 1]), (MAX_NAMES - 1).to_string());
    }
}
