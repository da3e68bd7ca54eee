//! Messages and collectives, each with the events that are its ends.

use smallvec::SmallVec;

pub(crate) type LinkId = u32;
/// A rank, and the number of one of its events.
pub(crate) type End = (u32, u64);

/// A message or a collective.
#[derive(Default)]
pub(crate) struct Link {
    /// For a message, the send comes first once both are known.
    pub ends: SmallVec<[End; 2]>,
    /// Whether another end may still come.
    pub is_open: bool,
    /// The ends whose events are not solved yet.
    unsolved: u32,
}

/// A link's id is reused once it is closed and all its ends are solved.
#[derive(Default)]
pub(crate) struct Links {
    slab: Vec<Link>,
    free: Vec<LinkId>,
}

impl Links {
    pub fn get(&self, id: LinkId) -> &Link {
        &self.slab[id as usize]
    }

    /// A new link, with no end yet.
    pub fn open(&mut self) -> LinkId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.slab.push(Link::default());
            self.slab.len() as LinkId - 1
        });
        self.slab[id as usize] = Link { is_open: true, ..Link::default() };
        id
    }

    pub fn add_end(&mut self, id: LinkId, end: End, is_send: bool) {
        let link = &mut self.slab[id as usize];
        link.ends.push(end);
        link.unsolved += 1;
        if is_send {
            link.ends.reverse();
        }
    }

    /// Notes that no more ends will come.
    pub fn close(&mut self, id: LinkId) {
        self.slab[id as usize].is_open = false;
        self.free_if_done(id);
    }

    /// Notes that one end's event is solved.
    pub fn release(&mut self, id: LinkId) {
        self.slab[id as usize].unsolved -= 1;
        self.free_if_done(id);
    }

    /// Whether it is open with every known end solved, as after a forced cut.
    pub fn is_stranded(&self, id: LinkId) -> bool {
        self.get(id).is_open && self.get(id).unsolved == 0
    }

    fn free_if_done(&mut self, id: LinkId) {
        if !self.get(id).is_open && self.get(id).unsolved == 0 {
            self.free.push(id);
        }
    }
}
