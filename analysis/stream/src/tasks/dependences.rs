//! Turns the uses of addresses into gates, by OpenMP's rules for sibling tasks.

use laggard_record::{EdgeKind, Use};
use rustc_hash::FxHashMap;

use super::gate::Shared;
use super::task::Task;

/// A creator's addresses are in two generations of this size. The older is forgotten for a new one.
const GENERATION: usize = 16_384;
/// The same happens sooner once all creators of a graph hold this many.
const MAX_ADDRESSES: usize = 2 * GENERATION + 4096;

/// The last run of tasks with one use of an address, and the run before it.
struct Entry {
    how: Use,
    current: Shared,
    before: Option<Shared>,
}

impl Entry {
    fn admits(&self, how: Use) -> bool {
        how == self.how && how != Use::Write
    }

    fn awaited_by(&self, how: Use) -> Option<Shared> {
        if self.admits(how) { self.before.clone() } else { Some(self.current.clone()) }
    }
}

#[derive(Default)]
struct Table {
    young: FxHashMap<u64, Entry>,
    old: FxHashMap<u64, Entry>,
    /// The last task that wrote all memory.
    everything: Option<Shared>,
}

impl Table {
    fn len(&self) -> usize {
        self.young.len() + self.old.len()
    }

    fn wait(&self, task: &mut Task, address: u64, how: Use) {
        if how == Use::Everything {
            let entries = self.young.values().chain(self.old.values());
            task.inputs.extend(entries.map(|it| it.current.clone()).chain(self.everything.clone()));
        } else {
            let entry = self.young.get(&address).or_else(|| self.old.get(&address));
            task.inputs.extend(entry.map_or(self.everything.clone(), |it| it.awaited_by(how)));
        }
    }

    fn add(&mut self, task: &mut Task, address: u64, how: Use) {
        self.wait(task, address, how);
        let fresh = || Shared::new(EdgeKind::Dependence);
        if how == Use::Everything {
            *self = Self { everything: Some(fresh()), ..Self::default() };
            return task.outputs.extend(self.everything.clone());
        }
        let entry = match self.young.remove(&address).or_else(|| self.old.remove(&address)) {
            Some(entry) if entry.admits(how) => entry,
            entry => {
                let before = entry.map(|it| it.current).or(self.everything.clone());
                // Nobody joins a writer, so nobody needs what it waited for.
                Entry { how, current: fresh(), before: before.filter(|_| how != Use::Write) }
            }
        };
        task.outputs.push(entry.current.clone());
        self.young.insert(address, entry);
    }
}

#[derive(Default)]
pub(super) struct Dependences {
    /// By creator.
    tables: FxHashMap<u64, Table>,
    addresses: usize,
}

impl Dependences {
    /// Orders a new task after its siblings. Returns whether any of them had to be forgotten.
    pub fn add(&mut self, creator: u64, task: &mut Task, address: u64, how: Use) -> bool {
        let table = self.tables.entry(creator).or_default();
        let before = table.len();
        let is_full = table.young.len() >= GENERATION || self.addresses >= MAX_ADDRESSES;
        let forgets = is_full && !table.old.is_empty();
        if is_full {
            table.old = std::mem::take(&mut table.young);
        }
        table.add(task, address, how);
        self.addresses = self.addresses + table.len() - before;
        forgets
    }

    /// Makes a creator wait for those of its tasks that a new one would.
    pub fn wait(&self, creator: u64, task: &mut Task, address: u64, how: Use) {
        if let Some(table) = self.tables.get(&creator) {
            table.wait(task, address, how);
        }
    }

    /// Call when a creator has ended, or has waited for all its tasks.
    pub fn forget(&mut self, creator: u64) {
        if !self.tables.is_empty() {
            self.addresses -= self.tables.remove(&creator).map_or(0, |table| table.len());
        }
    }
}
