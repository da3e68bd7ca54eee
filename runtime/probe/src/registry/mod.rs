//! What all threads share. One lock guards it, and recording takes that only on first sight of
//! something.

mod loading;

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLockWriteGuard};

use laggard_record::{Context, ContextId, Kind, Launch, Module, TimelineId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::contexts::{CONSTRUCT_CONTEXTS, ContextKey, MAX_CONTEXTS, SHORT_CONTEXTS};
use crate::lock::{Lock, Locked};
use crate::modules::Loaded;
use crate::names::{MAX_NAMES, NameId, Names, Use};
use crate::reader::Reader;
use crate::warnings::Warnings;
use loading::{LOADER, MAY_BE_LOCKED};
pub(crate) use loading::{UNLOADINGS, module_id, walk_loader, with_loader};
pub use loading::{
    inspect_modules, loaded_modules, loads, locate, modules, note_load, scan_modules,
    thread_local_bytes,
};

/// A context, more compactly than [`Context`].
struct Entry {
    key: ContextKey,
    module: Option<u32>,
}

struct Registry {
    names: Names,
    values: Names,
    /// Every context but the root, so an entry's id is its index plus one.
    contexts: Vec<Entry>,
    context_ids: FxHashMap<ContextKey, ContextId>,
    /// The same for those in a module that is unloaded, which may come back.
    unloaded_ids: FxHashMap<(ContextKey, u32), ContextId>,
    modules: Vec<Module>,
    /// Those that were loaded when the last one was.
    last_loaded: Vec<Loaded>,
    /// Each site once, with its id, which is its index plus one.
    launches: Vec<Arc<Launch>>,
    launch_ids: FxHashMap<Arc<Launch>, u32>,
    new_readers: Vec<Reader>,
    other_threads: u32,
    warnings: Warnings,
}

static REGISTRY: Lock<Registry> = Lock::new(Registry {
    names: Names::new(),
    values: Names::new(),
    contexts: Vec::new(),
    context_ids: FxHashMap::with_hasher(FxBuildHasher),
    unloaded_ids: FxHashMap::with_hasher(FxBuildHasher),
    modules: Vec::new(),
    last_loaded: Vec::new(),
    launches: Vec::new(),
    launch_ids: FxHashMap::with_hasher(FxBuildHasher),
    new_readers: Vec::new(),
    other_threads: 0,
    warnings: Warnings::new(),
});

/// Records that had no ring to count them in.
pub(crate) static UNPLACED: AtomicU64 = AtomicU64::new(0);

/// The collector's `pthread_t`, which the heap must know without a lock.
static COLLECTOR: AtomicUsize = AtomicUsize::new(0);

fn lock() -> Locked<'static, Registry> {
    REGISTRY.lock()
}

impl Registry {
    fn module(&mut self, found: Module) -> u32 {
        let same = |known: &Module| *known == Module { module: known.module, ..found.clone() };
        let known = self.modules.iter().position(|known| known.bias == found.bias && same(known));
        known.unwrap_or_else(|| {
            self.modules.push(Module { module: self.modules.len() as u32, ..found });
            self.modules.len() - 1
        }) as u32
    }

    fn warn(&mut self, topic: &str, text: impl FnOnce() -> String) {
        self.warnings.add(topic, text);
    }

    /// What stands for a key past the limit on paths: the same directly in its parallel region, if it
    /// has one. While there is room, a construct stays in a parent that was shortened itself.
    fn shortened(&self, key: ContextKey) -> ContextKey {
        let has_room = self.contexts.len() < MAX_CONTEXTS + SHORT_CONTEXTS;
        if has_room && key.kind() != Kind::Region && key.parent().index() > MAX_CONTEXTS {
            return key;
        }
        let key_of = |id: ContextId| Some(self.contexts.get(id.index().checked_sub(1)?)?.key);
        let mut path = std::iter::successors(Some(key.parent()), |&id| Some(key_of(id)?.parent()));
        let team = path.find(|&id| key_of(id).is_some_and(|key| key.kind() == Kind::Parallel));
        ContextKey::new(team.unwrap_or(ContextId::ROOT), key.kind(), key.subject)
    }
}

pub(crate) fn intern(name: &[u8], purpose: Use) -> NameId {
    let mut registry = lock();
    let table = if purpose == Use::Value { &mut registry.values } else { &mut registry.names };
    let id = table.intern(name, purpose);
    if id == NameId::OVERFLOW && purpose == Use::Value {
        registry.warn("values", || {
            format!("the program set more than {MAX_NAMES} distinct string values, or 1 MiB of them; the rest read \"(too many values)\"")
        });
    } else if id == NameId::OVERFLOW {
        registry.warn("names", || {
            format!("the program used more than {MAX_NAMES} distinct names, or 2 MiB of them; the rest are counted as \"(too many names)\"")
        });
    }
    id
}

/// The id of a function that Laggard wraps.
#[cold]
pub(crate) fn function_name(name: &[u8]) -> u32 {
    let _undisturbed = crate::Undisturbed::default();
    intern(name, Use::Function).0
}

pub(crate) fn value_text(id: NameId) -> Arc<str> {
    lock().values.known(id).unwrap_or_else(|| "(too many values)".into())
}

pub(crate) fn name_text(id: NameId) -> Arc<str> {
    lock().names.text(id)
}

pub(crate) fn context(mut key: ContextKey) -> ContextId {
    if let Some(&known) = lock().context_ids.get(&key) {
        return known;
    }
    // The module is found now, since it may be unloaded before the collector looks.
    let mut found = key.address().and_then(|address| walk_loader(Some(address)).pop());
    let mut registry = lock();
    if registry.contexts.len() >= MAX_CONTEXTS {
        registry.warn("contexts", || {
            format!("the program has more than {MAX_CONTEXTS} distinct paths of regions and constructs; later ones are counted without the regions around them")
        });
        key = registry.shortened(key);
        let spare = if key.kind() == Kind::Region { 0 } else { CONSTRUCT_CONTEXTS };
        let is_full = registry.contexts.len() >= MAX_CONTEXTS + SHORT_CONTEXTS + spare;
        if is_full && !registry.context_ids.contains_key(&key) {
            registry.warn("nameless contexts", || {
                "there is no room for more regions and constructs; the rest are counted without a name".into()
            });
            (key, found) = (key.overflow(), None);
        }
    }
    if let Some(&known) = registry.context_ids.get(&key) {
        return known;
    }
    let module = found.map(|found| registry.module(found.module));
    let before = module.and_then(|module| registry.unloaded_ids.remove(&(key, module)));
    let id = before.unwrap_or_else(|| {
        registry.contexts.push(Entry { key, module });
        ContextId(registry.contexts.len() as u32)
    });
    registry.context_ids.insert(key, id);
    id
}

/// The context with this id, if there is one yet.
pub fn describe(context: ContextId) -> Option<Context> {
    let Some(index) = context.index().checked_sub(1) else { return Some(Context::ROOT) };
    let registry = lock();
    let &Entry { key, module } = registry.contexts.get(index)?;
    let kind = key.kind();
    let name = key.name().map(|name| registry.names.text(name));
    if let Some(chain) =
        key.launch().filter(|_| kind == Kind::Mpi).and_then(|at| registry.launches.get(at))
    {
        let (module, address) =
            (chain.modules.first().map(|&id| id as u32), chain.addresses.first().copied());
        return Some(Context { context, parent: Some(key.parent()), kind, name, module, address });
    }
    let address = module
        .zip(key.address())
        .map(|(at, address)| address.wrapping_sub(registry.modules[at as usize].bias));
    let address =
        address.or((name.is_none() && key.subject == Context::NOWHERE).then_some(key.subject));
    let address = address.or(key.launch().map(|_| Context::NOWHERE));
    Some(Context { context, parent: Some(key.parent()), kind, name, module, address })
}

/// The id of a launch site, or 0 if there are too many for any context to be left.
pub(crate) fn launch(site: Launch) -> u32 {
    let Registry { launches, launch_ids, .. } = &mut *lock();
    launch_ids.get(&site).copied().unwrap_or_else(|| {
        if launches.len() == MAX_CONTEXTS {
            return 0;
        }
        let site = Arc::new(site);
        launches.push(site.clone());
        *launch_ids.entry(site).or_insert(launches.len() as u32)
    })
}

/// The same for a chain of return addresses.
pub(crate) fn launch_from(chain: &[u64]) -> u32 {
    let located = chain.iter().map_while(|&address| locate(address));
    let (modules, addresses) = located.map(|(module, at)| (u64::from(module), at)).unzip();
    launch(Launch { modules, addresses, ..Launch::default() })
}

/// Where a context was launched from, if it is a kernel; or called from, if it is an MPI call.
pub fn describe_launch(context: ContextId) -> Option<Launch> {
    let registry = lock();
    let site = registry.contexts.get(context.index().checked_sub(1)?)?.key.launch()?;
    Some(Launch { context, ..Launch::clone(registry.launches.get(site)?) })
}

/// Notes a problem for the collector to report, once for each topic.
pub fn warn(topic: &str, text: impl FnOnce() -> String) {
    lock().warn(topic, text);
}

/// The problems noted so far, oldest first.
pub fn warnings() -> Vec<String> {
    lock().warnings.texts()
}

/// The main thread is 0, and the others count up in order of first sight.
pub(crate) fn new_timeline(is_main: bool) -> TimelineId {
    let mut registry = lock();
    registry.other_threads += u32::from(!is_main);
    TimelineId(if is_main { 0 } else { registry.other_threads })
}

pub(crate) fn add_reader(reader: Reader) {
    lock().new_readers.push(reader);
}

/// The readers of the threads that have appeared since the last call.
pub fn take_readers() -> Vec<Reader> {
    std::mem::take(&mut lock().new_readers)
}

/// Makes the calling thread the collector's, or no longer.
pub fn set_collector(is_this_thread: bool) {
    COLLECTOR.store(if is_this_thread { this_thread() } else { 0 }, Relaxed);
}

pub(crate) fn is_collector() -> bool {
    COLLECTOR.load(Relaxed) == this_thread()
}

fn this_thread() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// The number of records lost for want of a ring, or because a signal handler interrupted one.
pub fn unplaced() -> u64 {
    UNPLACED.load(Relaxed)
}

/// Holds the registry and the heap still across a `fork`. Allocate nothing meanwhile.
pub struct ForkGuard {
    _heap: Locked<'static, crate::heap::Heap>,
    _registry: Locked<'static, Registry>,
    _loader: RwLockWriteGuard<'static, ()>,
}

impl ForkGuard {
    /// Waits until no thread is using either. Call it [`Undisturbed`](crate::Undisturbed).
    pub fn acquire() -> Self {
        let _loader = LOADER.write().unwrap_or_else(PoisonError::into_inner);
        let _registry = lock();
        Self { _heap: crate::heap::hold(), _registry, _loader }
    }

    /// Forgets the parent's threads. Names and contexts stay, since the program has cached ids.
    pub fn release_in_child(self) {
        drop(self);
        let mut registry = lock();
        registry.new_readers.clear();
        registry.other_threads = 0;
        registry.warnings = Warnings::new();
        COLLECTOR.store(0, Relaxed);
        MAY_BE_LOCKED.store(true, Relaxed);
        UNPLACED.store(0, Relaxed);
        crate::thread::forget_rings();
    }
}
