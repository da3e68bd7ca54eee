//! Ids for communicators that all members arrive at without a word, and their ranks in the job.
//!
//! Members make communicators from one parent in the same order, so the parent's id and a count
//! name the creation, and the first member tells apart those that it makes together.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use laggard_record::WORLD;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::abi::{Group, Handle, Mpi};
use crate::lock::{Lock, Locked};

/// The members whose ranks go into the id of a communicator that has no parent.
const SAMPLED_MEMBERS: u32 = 256;

/// Open MPI searches the whole job for each rank that it translates, so that is done on demand.
struct Peers {
    group: Group,
    world: Arc<Group>,
    known: Lock<FxHashMap<u32, Option<u32>>>,
}

impl Peers {
    fn translate(&self, rank: u32) -> Option<u32> {
        let mut known = self.known.lock();
        *known.entry(rank).or_insert_with(|| self.group.rank_in(rank, &self.world))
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
    /// With the session that it came from, if any.
    world: Option<(Arc<Group>, Option<Handle>)>,
    /// `None` for one with members in another job, whose calls are only timed.
    known: FxHashMap<Key, Option<Communicator>>,
    /// How many have been made from each parent, or from each set of members.
    made: FxHashMap<u64, u64>,
}

static TABLE: Lock<Table> = Lock::new(Table {
    world: None,
    known: FxHashMap::with_hasher(FxBuildHasher),
    made: FxHashMap::with_hasher(FxBuildHasher),
});
/// The job's size and this process's rank.
static JOB: OnceLock<(u32, u32)> = OnceLock::new();

pub fn table() -> Locked<'static, Table> {
    TABLE.lock()
}

pub fn job() -> Option<(u32, u32)> {
    JOB.get().copied()
}

/// The outer `None` is a handle that has not been seen.
#[inline(always)]
pub fn find(mpi: &Mpi, key: Key) -> Option<Option<Communicator>> {
    match job() {
        Some((size, _)) if key == Key::Communicator(mpi.world) => {
            Some(Some(Communicator { id: WORLD, size, is_inter: false, peers: None }))
        }
        _ => table().known.get(&key).cloned(),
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
        if self.world.is_none() || session.is_none() {
            self.world = Some((Arc::new(world), session));
        }
        is_first
    }

    /// Frees our groups, if they came from what is ending. Returns whether they did.
    pub fn stop(&mut self, session: Option<Handle>) -> bool {
        let is_ours = self.world.take_if(|(_, source)| *source == session).is_some();
        if is_ours {
            self.known.clear();
        }
        is_ours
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
        &self,
        mpi: &'static Mpi,
        handle: Handle,
        sampled: u32,
    ) -> Option<(Communicator, u64)> {
        let (world, _) = self.world.as_ref().filter(|_| handle != mpi.null)?;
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
        let peers =
            Peers { group: remote.unwrap_or(local), world: world.clone(), known: Lock::default() };
        Some((Communicator { id: WORLD, size, is_inter, peers: Some(Arc::new(peers)) }, members))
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
