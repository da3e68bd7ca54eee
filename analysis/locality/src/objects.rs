//! Which object holds an address, as objects come and go.

use std::collections::BTreeMap;
use std::sync::Arc;

use laggard_dump::tables::DataObject;
use rustc_hash::FxHashMap;

use crate::{Code, PARTS};

const MAX_OBJECTS: usize = 4096;
/// By kind.
const MAX_LIVE: [usize; 4] = [4096, 4096, 16_384, 4096];
const PAGE: u64 = 4096;
/// A larger block remembers its first touches by groups of pages.
const MAX_GRANULES: u64 = 8192;

/// What sort of thing an object is. Where they overlap, the earlier kind has the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    /// Named by `laggard_track`.
    Tracked,
    /// A large heap block.
    Heap,
    /// A variable with a symbol.
    Static,
    /// A thread's stack.
    Stack,
}

impl ObjectKind {
    /// The spelling in tables and JSON.
    pub fn name(self) -> &'static str {
        ["tracked", "heap", "static", "stack"][self as usize]
    }
}

/// One instance of an object. Those of one kind, name and site are counted together.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Its first byte.
    pub start: u64,
    /// Its size.
    pub bytes: u64,
    /// Its name or symbol.
    pub name: Option<Arc<str>>,
    /// Where it was allocated.
    pub site: Option<Code>,
    /// The size of an element.
    pub element_size: Option<u64>,
}

/// What happens to the objects of a kind.
#[derive(Clone, Debug)]
pub enum Change {
    /// A block begins, and those that it overlaps end.
    Begin(Block),
    /// The block at this address ends.
    End(u64),
    /// All blocks end but those at these addresses, which are sorted.
    Keep(Box<[u64]>),
    /// It is no longer known which blocks are alive.
    Forget,
}

struct Live {
    block: Block,
    object: Option<u32>,
    /// A bit for each granule that has been seen in use.
    used: Vec<u64>,
}

/// Where in an object an address is.
#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub object: u32,
    pub offset: u64,
    pub part: usize,
    /// Whether no earlier sample was near. A later fault is a migration or a copy, not a first touch.
    pub is_first: bool,
}

#[derive(Default)]
pub(crate) struct Objects {
    live: [BTreeMap<u64, Live>; 4],
    known: Known,
}

type Identity = (ObjectKind, Option<Arc<str>>, Option<Code>);

#[derive(Default)]
struct Known {
    ids: FxHashMap<Identity, u32>,
    rows: Vec<DataObject>,
}

impl Known {
    fn id(&mut self, kind: ObjectKind, block: &Block) -> Option<u32> {
        let key = (kind, block.name.clone(), block.site);
        if !self.ids.contains_key(&key) && self.rows.len() < MAX_OBJECTS {
            let object = self.rows.len() as u32;
            self.ids.insert(key.clone(), object);
            let (module, instruction) = block.site.unzip();
            let (kind, name, element_size) =
                (kind.name().into(), key.1.clone(), block.element_size);
            self.rows.push(DataObject {
                object,
                kind,
                name,
                module,
                instruction,
                bytes: 0,
                element_size,
            });
        }
        let row = &mut self.rows[*self.ids.get(&key)? as usize];
        row.bytes = row.bytes.max(block.bytes);
        Some(row.object)
    }
}

impl Objects {
    pub fn rows(&self) -> &[DataObject] {
        &self.known.rows
    }

    pub fn apply(&mut self, kind: ObjectKind, change: Change) {
        let live = &mut self.live[kind as usize];
        match change {
            Change::End(start) => drop(live.remove(&start)),
            Change::Keep(starts) => live.retain(|start, _| starts.binary_search(start).is_ok()),
            Change::Forget => live.clear(),
            Change::Begin(block) => {
                let end = block.start.checked_add(block.bytes);
                let Some(end) = end.filter(|&end| end > block.start && end < 1 << 63) else {
                    return;
                };
                while let Some((&start, old)) = live.range(..end).next_back()
                    && start + old.block.bytes > block.start
                {
                    live.remove(&start);
                }
                let is_tracked = kind == ObjectKind::Tracked;
                let object = is_tracked.then(|| self.known.id(kind, &block)).flatten();
                if live.len() < MAX_LIVE[kind as usize] {
                    live.insert(block.start, Live { block, object, used: Vec::new() });
                }
            }
        }
    }

    /// The `skipped` pages before the address are taken to be in use too.
    pub fn hit(&mut self, address: u64, skipped: u16) -> Option<Hit> {
        use ObjectKind::*;
        let mut layers = [Tracked, Heap, Static, Stack].into_iter().zip(&mut self.live);
        let (kind, Live { block, object, used }) = layers.find_map(|(kind, live)| {
            let (start, found) = live.range_mut(..=address).next_back()?;
            (address - start < found.block.bytes).then_some((kind, found))
        })?;
        *object = object.or_else(|| self.known.id(kind, block));
        let object = (*object)?;
        let granule = block.bytes.div_ceil(MAX_GRANULES).next_multiple_of(PAGE);
        let at = (address / granule - block.start / granule) as usize;
        used.resize(used.len().max(at / 64 + 1), 0);
        let is_first = used[at / 64] & 1 << (at % 64) == 0;
        let first = at.saturating_sub((u64::from(skipped) * PAGE / granule) as usize);
        (first..=at).for_each(|at| used[at / 64] |= 1 << (at % 64));
        let part = u128::from(address - block.start) * PARTS as u128 / u128::from(block.bytes);
        Some(Hit { object, offset: address - block.start, part: part as usize, is_first })
    }
}
