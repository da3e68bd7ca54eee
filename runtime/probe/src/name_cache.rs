//! The names that one thread has used, so that it need not lock to find them again.

use rustc_hash::FxHashMap;

use crate::names::{MAX_NAME_BYTES, NameId, Use};

/// What the cache may hold before it starts again.
const MAX_BYTES: usize = 192 << 10;
const RECENT_BITS: u32 = 7;

/// A name of up to 32 bytes, as words that cover it, and its length. Equal keys are equal names.
#[derive(Clone, Copy, Default)]
struct ShortKey([u64; 4], usize);

impl ShortKey {
    #[inline(always)]
    fn of(name: &[u8]) -> Option<Self> {
        let len = name.len();
        let word = |at: usize| Some(u64::from_ne_bytes(*name.get(at..)?.first_chunk()?));
        let half = |at: usize| Some(u64::from(u32::from_ne_bytes(*name.get(at..)?.first_chunk()?)));
        let words = match len {
            1..4 => [name[0].into(), name[len / 2].into(), name[len - 1].into(), 0],
            4..8 => [half(0)?, half(len - 4)?, 0, 0],
            8..=16 => [word(0)?, word(len - 8)?, 0, 0],
            17..=32 => [word(0)?, word(len - 8)?, word(8)?, word(len - 16)?],
            _ => return None,
        };
        Some(Self(words, len))
    }

    #[inline(always)]
    fn index(&self) -> usize {
        let [a, b, c, d] = self.0;
        let mixed = a ^ b.rotate_left(17) ^ c.rotate_left(29) ^ d.rotate_left(43);
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_BITS)) as usize
    }

    /// Word by word: the derived comparison would call `memcmp`.
    #[inline(always)]
    fn matches(&self, other: &Self) -> bool {
        let differences = self.0.iter().zip(other.0).map(|(ours, theirs)| ours ^ theirs);
        differences.fold((self.1 ^ other.1) as u64, |any, bits| any | bits) == 0
    }
}

/// A direct-mapped table of short names in front of a hash map.
pub(crate) struct NameCache {
    recent: Box<[(ShortKey, NameId); 1 << RECENT_BITS]>,
    all: FxHashMap<Box<[u8]>, NameId>,
    bytes: usize,
    purpose: Use,
}

impl NameCache {
    pub fn new(purpose: Use) -> Self {
        let recent = crate::boxed_array((ShortKey::default(), NameId::OVERFLOW));
        Self { recent, all: FxHashMap::default(), bytes: 0, purpose }
    }

    #[inline(always)]
    pub fn id(&mut self, name: &[u8]) -> NameId {
        if let Some(key) = ShortKey::of(name) {
            let (known, id) = &self.recent[key.index()];
            if known.matches(&key) {
                return *id;
            }
        }
        self.look_up(name)
    }

    #[inline(never)]
    fn look_up(&mut self, name: &[u8]) -> NameId {
        let id = self.all.get(name).copied().unwrap_or_else(|| self.learn(name));
        if let Some(key) = ShortKey::of(name) {
            self.recent[key.index()] = (key, id);
        }
        id
    }

    #[cold]
    fn learn(&mut self, name: &[u8]) -> NameId {
        const ENTRY_OVERHEAD: usize = 64;
        let _undisturbed = crate::Undisturbed::default();
        let id = crate::registry::intern(name, self.purpose);
        if self.bytes > MAX_BYTES {
            self.all.clear();
            self.bytes = 0;
        }
        if name.len() <= MAX_NAME_BYTES {
            self.bytes += name.len() + ENTRY_OVERHEAD;
            self.all.insert(name.into(), id);
        }
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_in_any_byte_or_in_length_is_another_name() {
        let mut cache = NameCache::new(Use::Name);
        let mut seen = std::collections::HashSet::new();
        for len in 0..40 {
            for changed in 0..=len {
                let name: Vec<u8> =
                    (0..len).map(|at| if at == changed { b'b' } else { b'a' }).collect();
                let id = cache.id(&name);
                assert!(seen.insert(id.0), "{name:?}");
                assert_eq!(cache.id(&name), id);
            }
        }
    }
}
