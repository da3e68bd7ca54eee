//! Names, each stored once for the process.

use std::fmt::Write;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

pub(crate) const MAX_NAMES: usize = 32_768;
const MAX_TOTAL_BYTES: usize = 2 << 20;
pub(crate) const MAX_NAME_BYTES: usize = 1024;

/// Never 0, which marks a literal that has not been seen yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NameId(pub u32);

impl NameId {
    /// Shared by all names past the limit.
    pub const OVERFLOW: Self = Self(MAX_NAMES as u32 + 1);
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

    pub fn intern(&mut self, name: &[u8]) -> NameId {
        let text = as_text(name);
        if let Some(&known) = self.ids.get(text.as_str()) {
            return known;
        }
        if self.texts.len() == MAX_NAMES || self.bytes + text.len() > MAX_TOTAL_BYTES {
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
        let known = self.texts.get((id.0 as usize).wrapping_sub(1));
        known.cloned().unwrap_or_else(|| "(too many names)".into())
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
            (0..MAX_NAMES + 2).map(|n| names.intern(n.to_string().as_bytes())).collect();
        assert_eq!(ids[MAX_NAMES..], [NameId::OVERFLOW; 2]);
        assert_eq!(names.intern(b"7"), ids[7]);
        assert_eq!(&*names.text(ids[MAX_NAMES - 1]), (MAX_NAMES - 1).to_string());
    }
}
