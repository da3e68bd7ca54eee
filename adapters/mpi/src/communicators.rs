//! Ids for communicators that all members arrive at without a word, and their ranks in the job.
//!
//! Members make communicators from one parent in the same order, so the parent's id and a count
//! name the creation, and the first member tells apart those that it makes together.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock, Weak};

use laggard_record::WORLD;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::abi::{Group, Handle, Mpi};
use crate::epochs::{Epoch, Epochs};
use crate::lock::{Lock, Locked};

/// The members whose ranks go into the id of a communicator that has no parent.
const SAMPLED_MEMBERS: u32 = 256;

/// Open MPI searches the whole job for each rank that it translates, so that is done on demand.
struct Peers(Lock<Translation>);

struct Translation {
    /// Its own and the job's. They must not outlast the session that either is from.
    groups: Option<(Group, Arc<Group>)>,
    known: FxHashMap<u32, Option<u32>>,
}

impl Peers {
    fn translate(&self, rank: u32) -> Option<u32> {
        let Translation { groups, known } = &mut *self.0.lock();
        let ask = || groups.as_ref().and_then(|(group, world)| group.rank_in(rank, world));
        *known.entry(rank).or_insert_with(ask)
    }

    /// Translates every rank, and frees the groups.
    fn settle(&self) {
        let Translation { groups, known } = &mut *self.0.lock();
        if let Some((group, world)) = groups.take() {
            known.extend((0..group.size).map(|rank| (rank, group.rank_in(rank, &world))));
        }
    }
}

#[derive(Clone)]
pub struct Communicator {
    pub id: u64,
    /// Both sides of an intercommunicator count.
    pub size: u32,
    pub is_inter: bool,
    /// `None` where its ranks are those of the job.
    peers: Option<Arc<Peers>>,
}

impl Communicator {
    /// A peer's rank in the job.
    #[inline(always)]
    pub fn peer(&self, rank: i32) -> Option<u32> {
        let rank = u32::try_from(rank).ok().filter(|&rank| rank < self.size)?;
        if let Some(peers) = &self.peers { peers.translate(rank) } else { Some(rank) }
    }
}

/// A handle of something that has members.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Communicator(Handle),
    Window(Handle),
    File(Handle),
}

pub struct Table {
    /// The job's group from each session that is open. `None` stands for `MPI_Init`.
    worlds: Vec<(Option<Handle>, Arc<Group>)>,
    /// All that hold groups. A request may keep one after its communicator is freed.
    peers: Vec<Weak<Peers>>,
    /// `None` for one with members in another job, whose calls are only timed.
    known: FxHashMap<Key, Option<Communicator>>,
    /// How many have been made from each parent, or from each set of members.
    made: FxHashMap<u64, u64>,
    pub epochs: Epochs,
}

static TABLE: Lock<Table> = Lock::new(Table {
    worlds: Vec::new(),
    peers: Vec::new(),
    known: FxHashMap::with_hasher(FxBuildHasher),
    made: FxHashMap::with_hasher(FxBuildHasher),
    epochs: Epochs::new(),
});
/// The job's size and this process's rank.
static JOB: OnceLock<(u32, u32)> = OnceLock::new();

pub fn table() -> Locked<'static, Table> {
    TABLE.lock()
}

pub fn job() -> Option<(u32, u32)> {
    JOB.get().copied()
}

/// What is known of a handle.
pub enum Found {
    Unseen,
    /// It has members in another job, so its calls are only timed.
    Foreign,
    Own(Communicator),
}

impl From<Option<Communicator>> for Found {
    fn from(seen: Option<Communicator>) -> Self {
        seen.map_or(Self::Foreign, Self::Own)
    }
}

#[inline(always)]
pub fn find(mpi: &Mpi, key: Key) -> Found {
    match job() {
        Some((size, _)) if key == Key::Communicator(mpi.world) => {
            Found::Own(Communicator { id: WORLD, size, is_inter: false, peers: None })
        }
        _ => table().known.get(&key).cloned().map_or(Found::Unseen, Found::from),
    }
}

/// An id of 40 bits, never the world's.
fn mix(parts: impl std::hash::Hash) -> u64 {
    // The hasher's last step leaves the high bits weak.
    let hash = FxBuildHasher.hash_one(parts);
    ((hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24).max(WORLD + 1)
}

impl Table {
    /// Returns whether this is the first that the process knows of its job.
    pub fn start(&mut self, world: Group, session: Option<Handle>) -> bool {
        let is_first = world.own_rank().is_some_and(|rank| JOB.set((world.size, rank)).is_ok());
        self.worlds.push((session, Arc::new(world)));
        is_first
    }

    /// Frees our groups, any of which may be from what is ending. Returns whether that was the last use of MPI.
    pub fn stop(&mut self, session: Option<Handle>) -> bool {
        let ending: Vec<_> = self.worlds.extract_if(.., |(source, _)| *source == session).collect();
        let peers = std::mem::take(&mut self.peers);
        self.epochs.free_groups();
        if self.worlds.is_empty() {
            self.known.clear();
        } else {
            peers.iter().filter_map(Weak::upgrade).for_each(|peers| peers.settle());
        }
        !ending.is_empty() && self.worlds.is_empty()
    }

    /// As [`Epochs::begin`].
    pub fn begin_epoch(
        &mut self,
        mpi: &'static Mpi,
        window: u64,
        epoch: Epoch,
        group: Handle,
    ) -> Option<Arc<[u32]>> {
        self.epochs.begin(mpi, window, epoch, group, &self.worlds.first()?.1)
    }

    fn next_id(&mut self, source: u64) -> u64 {
        let count = self.made.entry(source).or_default();
        *count += 1;
        mix((source, *count))
    }

    /// The next one with the members of `parent`, in the same order.
    pub fn duplicate(&mut self, parent: &Communicator) -> Communicator {
        Communicator { id: self.next_id(parent.id), ..parent.clone() }
    }

    /// One that all of `parent` took part in making. Those left out have the null handle.
    pub fn derive(
        &mut self,
        mpi: &'static Mpi,
        parent: &Communicator,
        handle: Handle,
    ) -> Option<Communicator> {
        let creation = self.next_id(parent.id);
        let (communicator, members) = self.inspect(mpi, handle, 1)?;
        Some(Communicator { id: mix((creation, members)), ..communicator })
    }

    /// One that only its members took part in making, or that was made unseen. `tag` is `None` for
    /// the latter, which members may first use in different orders, so they are not counted.
    pub fn assemble(
        &mut self,
        mpi: &'static Mpi,
        handle: Handle,
        tag: Option<(i32, &[u8])>,
    ) -> Option<Communicator> {
        let (communicator, members) = self.inspect(mpi, handle, SAMPLED_MEMBERS)?;
        let source = mix((members, tag));
        Some(Communicator {
            id: if tag.is_some() { self.next_id(source) } else { source },
            ..communicator
        })
    }

    /// A communicator without its id, and a hash of up to `sampled` members of each side.
    fn inspect(
        &mut self,
        mpi: &'static Mpi,
        handle: Handle,
        sampled: u32,
    ) -> Option<(Communicator, u64)> {
        let (_, world) = self.worlds.first().filter(|_| handle != mpi.null)?;
        let (local, remote) = (mpi.group(handle)?, mpi.remote_group(handle));
        let mut members = 0;
        for group in [Some(&local), remote.as_ref()].into_iter().flatten() {
            let last = group.size.checked_sub(1)?;
            let ranks = (0..last).step_by(last.div_ceil(sampled).max(1) as usize).chain([last]);
            let ranks: Vec<u32> =
                ranks.map(|rank| group.rank_in(rank, world)).collect::<Option<_>>()?;
            // A sum is the same from both sides.
            members += mix((group.size, ranks));
        }
        let (size, is_inter) =
            (local.size + remote.as_ref().map_or(0, |group| group.size), remote.is_some());
        let groups = Some((remote.unwrap_or(local), world.clone()));
        let peers = Arc::new(Peers(Lock::new(Translation { groups, known: FxHashMap::default() })));
        if self.peers.len() == self.peers.capacity() {
            self.peers.retain(|it| it.strong_count() > 0);
            self.peers.reserve(self.peers.len());
        }
        self.peers.push(Arc::downgrade(&peers));
        Some((Communicator { id: WORLD, size, is_inter, peers: Some(peers) }, members))
    }

    pub fn insert(&mut self, key: Key, communicator: Option<Communicator>) {
        self.known.insert(key, communicator);
    }

    pub fn remove(&mut self, key: Key) {
        if let Some(Some(communicator)) = self.known.remove(&key) {
            self.made.remove(&communicator.id);
        }
    }
}
