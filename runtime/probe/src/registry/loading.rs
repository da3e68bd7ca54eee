//! The registry's view of the loader: which modules there are, and what follows when that changes.

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use laggard_record::Module;
use rustc_hash::FxHashSet;

use super::{Registry, lock};
use crate::modules::{Loaded, loaded, loaded_after, visit_while};

/// Held for reading while walking the loader's lists: a fork in the middle would leave the
/// loader's lock taken in the child.
pub(super) static LOADER: RwLock<()> = RwLock::new(());

/// Whether this is a forked child that has loaded nothing. Another thread of its parent may have held
/// the loader's lock, which then stays taken.
pub(super) static MAY_BE_LOCKED: AtomicBool = AtomicBool::new(false);

/// Counts the times that contexts' addresses lost their meaning, which threads' caches must follow.
pub(crate) static UNLOADINGS: AtomicU32 = AtomicU32::new(0);

pub(crate) fn with_loader<T>(walk: impl FnOnce() -> T) -> T {
    let _undisturbed = crate::Undisturbed::default();
    let _no_fork = LOADER.read();
    walk()
}

pub(crate) fn walk_loader(address: Option<u64>) -> Vec<Loaded> {
    let mut known = Vec::new();
    if MAY_BE_LOCKED.load(Relaxed) {
        let holds = |it: &&Loaded| address.is_none_or(|address| it.range.contains(&address));
        known.extend(lock().last_loaded.iter().filter(holds).cloned());
    }
    if known.is_empty() { with_loader(|| loaded(address)) } else { known }
}

/// The loader's counts of loads and of unloads.
fn changes() -> (u64, u64) {
    let mut counts = (0, 0);
    with_loader(|| {
        visit_while(|info| {
            counts = (info.dlpi_adds, info.dlpi_subs);
            false
        })
    });
    counts
}

/// How many modules have ever been loaded, if it is safe to ask.
pub fn loads() -> Option<u64> {
    (!MAY_BE_LOCKED.load(Relaxed)).then(|| changes().0)
}

/// What each thread needs for the modules' thread-local variables.
pub fn thread_local_bytes() -> usize {
    walk_loader(None).iter().map(|it| it.thread_local_bytes).sum()
}

/// The module that holds some code now, and the code's address in that module's file.
pub fn locate(address: u64) -> Option<(u32, u64)> {
    let Loaded { module, .. } = walk_loader(Some(address)).pop()?;
    let in_file = address.wrapping_sub(module.bias);
    Some((lock().module(module), in_file))
}

pub(crate) fn module_id(module: Module) -> u32 {
    lock().module(module)
}

/// Adds the modules loaded now to those that [`modules`] returns.
pub fn scan_modules() {
    let found = walk_loader(None);
    let mut registry = lock();
    for Loaded { module, .. } in found {
        registry.module(module);
    }
}

/// Call when a module has been loaded, before it runs: it may lie where another did.
pub fn note_load() {
    static UNLOADS: AtomicU64 = AtomicU64::new(0);
    let _undisturbed = crate::Undisturbed::default();
    MAY_BE_LOCKED.store(false, Relaxed);
    crate::arrivals::note();
    let unloads = changes().1;
    let has_only_grown = UNLOADS.swap(unloads, Relaxed) == unloads;
    let kept = if has_only_grown { lock().last_loaded.len() } else { 0 };
    let new = with_loader(|| loaded_after(kept, None));
    let mut registry = lock();
    registry.last_loaded.truncate(kept);
    registry.last_loaded.extend(new);
    drop(registry);
    if has_only_grown {
        return;
    }
    let loaded: FxHashSet<u32> = loaded_modules().iter().map(|(it, _)| it.module).collect();
    let Registry { contexts, context_ids, unloaded_ids, .. } = &mut *lock();
    context_ids.retain(|&key, &mut id| {
        let gone = contexts[id.index() - 1].module.filter(|module| !loaded.contains(module));
        gone.map(|module| unloaded_ids.insert((key, module), id)).is_none()
    });
    UNLOADINGS.fetch_add(1, Relaxed);
}

/// Passes the loader's descriptions of all modules, none of which is unloaded meanwhile. `inspect`
/// must not call the loader.
pub fn inspect_modules(inspect: impl FnOnce(&[libc::dl_phdr_info])) {
    let mut inspect = Some(inspect);
    // The outer walk only holds the loader's lock, which is recursive.
    with_loader(|| {
        visit_while(|_| {
            let mut all = Vec::new();
            visit_while(|info| {
                all.push(*info);
                true
            });
            inspect.take().map(|inspect| inspect(&all)).is_none()
        })
    });
}

/// The modules loaded now, as [`modules`] will list them, each with its addresses.
pub fn loaded_modules() -> Vec<(Module, std::ops::Range<u64>)> {
    let found = walk_loader(None).into_iter();
    let mut registry = lock();
    found
        .map(|it| (Module { module: registry.module(it.module.clone()), ..it.module }, it.range))
        .collect()
}

/// The modules seen so far. The executable's path is empty.
pub fn modules() -> Vec<Module> {
    lock().modules.clone()
}
