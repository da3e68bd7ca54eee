//! The calls that led to a callback, without unwinding the stack each time.
//!
//! Unwinding takes microseconds, but also shows where on the stack each return address lies. The
//! next time that the stack is as deep, those words are read again: a tree of the values seen says
//! which word to read next, and in the end which chain this is.

use rustc_hash::FxHashMap;

/// The most return addresses in a chain, with those that are skipped.
const MAX_FRAMES: usize = 12;
/// What the tree may hold before it starts again: 550 KiB.
const MAX_NODES: usize = 14_000;
/// Sets the keys of roots apart from those of nodes.
const ROOT: u32 = 1 << 31;

/// A callback that is running now, and which of its callers matter.
#[derive(Clone, Copy)]
pub struct Callback<'a> {
    /// The callback's address.
    pub function: usize,
    /// One of its local variables. Frames below that are Laggard's.
    pub anchor: &'a u8,
    /// The innermost callers that are known not to be the program.
    pub skip: usize,
    /// The callers to keep after those.
    pub keep: usize,
    /// Whether a return address is in a threading runtime. Threads that run the same code have
    /// different callers from there on.
    pub is_runtime: fn(u64) -> bool,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// How far above the anchor the next return address lies, or 0 at the end of a chain.
    offset: u32,
    /// The node for `last_address`, or the chain's value at its end.
    next: u32,
    /// The return address that was there last time.
    last_address: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
struct Edge(u64, u32);

/// The chains that one thread has seen, each with a value.
#[derive(Default)]
pub(crate) struct Callers {
    nodes: Vec<Node>,
    edges: FxHashMap<Edge, u32>,
}

impl Callback<'_> {
    #[inline(always)]
    fn base(&self) -> usize {
        std::ptr::from_ref(self.anchor) as usize
    }

    #[inline(always)]
    fn root(&self) -> Edge {
        Edge(self.base() as u64, self.function as u32 | ROOT)
    }
}

/// # Safety
/// `address` is in this thread's stack.
#[inline(always)]
unsafe fn word_at(address: usize) -> u64 {
    // SAFETY: the caller's promise. Return addresses are aligned.
    unsafe { (address as *const u64).read_volatile() & laggard_arch::ADDRESS_MASK }
}

impl Callers {
    /// The value of the current chain. On first sight, `value_of` gives it.
    #[inline(always)]
    pub fn value(&mut self, callback: Callback, value_of: impl FnOnce(&[u64]) -> u32) -> u32 {
        self.recognise(&callback).unwrap_or_else(|| self.learn(&callback, value_of))
    }

    #[inline(always)]
    fn recognise(&mut self, callback: &Callback) -> Option<u32> {
        let mut at = *self.edges.get(&callback.root())?;
        loop {
            let node = self.nodes.get_mut(at as usize)?;
            if node.offset == 0 {
                return Some(node.next);
            }
            // SAFETY: the unwinder found a return address at this very place, when this thread's
            // stack had the same top and the same calls up to here.
            let address = unsafe { word_at(callback.base() + node.offset as usize) };
            if address != node.last_address {
                (node.next, node.last_address) = (*self.edges.get(&Edge(address, at))?, address);
            }
            at = node.next;
        }
    }

    #[cold]
    #[inline(never)]
    fn learn(&mut self, callback: &Callback, value_of: impl FnOnce(&[u64]) -> u32) -> u32 {
        let _errno = crate::KeepErrno::default();
        let Walk { addresses, offsets, len, .. } = Walk::of(callback);
        let value = value_of(&addresses[callback.skip.min(len)..len]);
        if offsets[..len].contains(&0) {
            return value;
        }
        if self.nodes.len() + MAX_FRAMES >= MAX_NODES {
            self.nodes.clear();
            self.edges.clear();
        }
        let mut at = self.follow(callback.root(), offsets[0]);
        for frame in 0..len {
            let next = self.follow(Edge(addresses[frame], at), offsets[frame + 1]);
            let node = &mut self.nodes[at as usize];
            (node.next, node.last_address, at) = (next, addresses[frame], next);
        }
        self.nodes[at as usize].next = value;
        value
    }

    /// The node that an edge leads to. It is a new one if a frame has changed its size.
    fn follow(&mut self, edge: Edge, offset: u32) -> u32 {
        let known = self.edges.get(&edge).filter(|&&at| self.nodes[at as usize].offset == offset);
        known.copied().unwrap_or_else(|| {
            let at = self.nodes.len() as u32;
            self.nodes.push(Node { offset, ..Node::default() });
            self.edges.insert(edge, at);
            at
        })
    }
}

struct Walk<'a> {
    callback: &'a Callback<'a>,
    addresses: [u64; MAX_FRAMES],
    /// 0 past the end, and where the processor keeps the address elsewhere.
    offsets: [u32; MAX_FRAMES + 1],
    len: usize,
}

impl<'a> Walk<'a> {
    fn of(callback: &'a Callback<'a>) -> Self {
        let mut walk =
            Self { callback, addresses: [0; MAX_FRAMES], offsets: [0; MAX_FRAMES + 1], len: 0 };
        let mut callee = (0, 0);
        crate::walk_stack(|frame| {
            let (bottom, link) = std::mem::replace(&mut callee, (frame.top, frame.link));
            // A function that keeps no frame pointer leaves its caller's.
            let is_in_callee = (bottom..frame.top).contains(&link) && link % 8 == 0 && link != 0;
            walk.add(
                frame.address,
                frame.top,
                if is_in_callee { link } else { frame.top.wrapping_sub(8) },
            )
        });
        walk
    }

    /// Takes a frame, whose stack pointer was `top` when it made its call, and whose address should then lie
    /// at `slot`. Returns whether to go on.
    fn add(&mut self, address: u64, top: usize, slot: usize) -> bool {
        let Callback { skip, keep, is_runtime, .. } = *self.callback;
        let base = self.callback.base();
        if self.len == 0 && top <= base {
            return true;
        }
        if address == 0 || is_runtime(address) {
            return false;
        }
        let offset = u32::try_from(slot.wrapping_sub(base)).ok();
        // SAFETY: the word lies in the frame that was called.
        let offset = offset.filter(|_| unsafe { word_at(slot) } == address);
        (self.addresses[self.len], self.offsets[self.len]) = (address, offset.unwrap_or(0));
        self.len += 1;
        self.len < (skip + keep).min(MAX_FRAMES)
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[derive(Default)]
    struct Seen {
        callers: Callers,
        chains: Vec<Vec<u64>>,
        walks: usize,
    }

    /// Panics unless the chain that is recognised is the one that the unwinder finds.
    #[inline(never)]
    fn callback(seen: &mut Seen) {
        let anchor = black_box(0);
        let function = callback as *const () as usize;
        let here = Callback { function, anchor: &anchor, skip: 1, keep: 6, is_runtime: |_| false };
        let Seen { callers, chains, walks } = seen;
        let value = callers.value(here, |chain| {
            *walks += 1;
            chains.push(chain.into());
            chains.len() as u32 - 1
        });
        let walk = Walk::of(&here);
        assert_eq!(chains[value as usize], walk.addresses[1..walk.len]);
    }

    /// Takes one of `2 ^ levels` paths, through frames of two sizes.
    #[inline(never)]
    fn descend(seen: &mut Seen, path: u32, levels: u32) {
        #[inline(never)]
        fn widely(seen: &mut Seen, path: u32, levels: u32) {
            let room = black_box([path; 50]);
            descend(seen, path, levels);
            black_box(room);
        }
        match (levels, path & 1) {
            (0, _) => callback(seen),
            (_, 0) => descend(seen, path >> 1, levels - 1),
            _ => widely(seen, path >> 1, levels - 1),
        }
        black_box(path);
    }

    #[test]
    fn a_chain_is_unwound_once_and_then_recognised() {
        let mut seen = Seen::default();
        let mut walks = Vec::new();
        for _ in 0..black_box(3) {
            for path in 0..black_box(256) {
                descend(&mut seen, path, 8);
            }
            walks.push(seen.walks);
        }
        assert!(walks[0] > 8, "{walks:?}");
        assert_eq!(walks[2], walks[0], "{walks:?}");
    }
}
