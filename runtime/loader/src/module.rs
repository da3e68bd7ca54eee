//! Where a module's calls go, and sending them elsewhere.

use std::cell::{Cell, OnceCell};
use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use laggard_image::{Image, Import, search_order};
use laggard_probe::{Undisturbed, registry};

use crate::scope::{global, root_of};

/// Passes all modules, none of which is unloaded meanwhile. `inspect` must not call the loader.
pub fn inspect_images(inspect: impl FnOnce(&[Image])) {
    registry::inspect_modules(|all| {
        // SAFETY: as just said.
        inspect(&all.iter().map(|info| unsafe { Image::new(info) }).collect::<Vec<_>>());
    });
}

/// A word that the loader has not filled in yet holds an offset in its file, which is below this.
const LOWEST_LIBRARY: usize = 1 << 32;

static VISITED: AtomicUsize = AtomicUsize::new(0);
static UNLOADS: AtomicU64 = AtomicU64::new(0);
/// The loader's count of loads when all had been visited.
static LOADS: AtomicU64 = AtomicU64::new(0);

/// Visits the modules that have been loaded since the last call. After an unloading, that is all.
///
/// # Safety
/// No other thread is unloading a module, as in a constructor.
pub unsafe fn for_each_new_module(mut visit: impl FnMut(&Module)) {
    let (mut all, mut first) = (Vec::new(), 0);
    let _undisturbed = Undisturbed::default();
    registry::inspect_modules(|infos| {
        if LOADS.swap(infos[0].dlpi_adds, Relaxed) != infos[0].dlpi_adds {
            // The loader's list only grows until a module is unloaded.
            let has_only_grown = UNLOADS.swap(infos[0].dlpi_subs, Relaxed) == infos[0].dlpi_subs;
            let visited = VISITED.swap(infos.len(), Relaxed);
            first = if has_only_grown { visited } else { 0 };
            // SAFETY: the caller's promise.
            all.extend(infos.iter().map(|info| unsafe { Image::new(info) }));
        }
    });
    let at_start = OnceCell::new();
    for (index, image) in all.iter().enumerate().skip(first) {
        let (own_scope, order) = Default::default();
        let module = Module { image, all: &all, index, at_start: &at_start, own_scope, order };
        // Before `main`, a thread that a constructor started may be loading it still.
        if image
            .last_word()
            .is_some_and(|word| word != 0 && word < LOWEST_LIBRARY && module.holder(word).is_none())
        {
            VISITED.store(index, Relaxed);
            return LOADS.store(0, Relaxed);
        }
        visit(&module);
    }
}

/// Whether a module has been loaded, with no visit since.
pub fn has_unvisited_modules() -> bool {
    registry::loads().is_some_and(|loads| loads != LOADS.load(Relaxed))
}

/// Which definition a module gets where the global scope and its own have different ones.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    GlobalFirst,
    OwnFirst,
}

/// A module among all that are loaded.
pub struct Module<'a> {
    /// Its own tables.
    pub image: &'a Image<'a>,
    all: &'a [Image<'a>],
    index: usize,
    /// The modules that the program needs.
    at_start: &'a OnceCell<Vec<&'a Image<'a>>>,
    own_scope: OnceCell<Vec<&'a Image<'a>>>,
    order: Cell<Option<Order>>,
}

impl Module<'_> {
    /// The module that an address is in.
    pub fn holder(&self, address: usize) -> Option<&Image<'_>> {
        self.all.iter().find(|image| image.contains(address))
    }

    /// Until a lazily bound call is first made, its word points into the module itself.
    fn is_unbound(&self, import: &Import) -> bool {
        import.may_be_lazy && self.image.contains(import.held())
    }

    /// The function that one of its calls goes to, if that is certain.
    pub fn target(&self, import: &Import) -> Option<usize> {
        match self.is_unbound(import) {
            true => self.look_up(import.name, import.version),
            false => self.holder(import.held()).map(|_| import.held()),
        }
    }

    /// The global definition, and the one in the module's own scope.
    fn definitions(&self, name: &CStr, version: Option<&CStr>) -> [Option<usize>; 2] {
        let brought_by = |root: usize| search_order(self.all, &self.all[root]).0;
        let own_scope = || match self.image.is_among(self.at_start.get_or_init(|| brought_by(0))) {
            true => Vec::new(),
            false => brought_by(root_of(self.all, self.index)),
        };
        let own =
            self.own_scope.get_or_init(own_scope).iter().find_map(|it| it.find(name, version));
        [global(self.all, name, version), own]
    }

    /// What the loader would find for it, if that is certain.
    pub fn look_up(&self, name: &CStr, version: Option<&CStr>) -> Option<usize> {
        match (self.definitions(name, version), self.order.get()) {
            ([Some(global), Some(own)], None) if global != own => None,
            ([global, own], Some(Order::OwnFirst)) => own.or(global),
            ([global, own], _) => global.or(own),
        }
    }

    /// Whether a call could go to either of two functions, by how the module was loaded.
    pub fn is_ambiguous(&self, import: &Import) -> bool {
        let has_two = || matches!(self.definitions(import.name, import.version), [Some(a), Some(b)] if a != b);
        self.order.get().is_none() && self.is_unbound(import) && has_two()
    }

    /// If a call is ambiguous, makes it, and so learns from the loader where all such calls go.
    ///
    /// # Safety
    /// The function takes no argument, and has no effect.
    pub unsafe fn settle_by_calling(&self, import: &Import) {
        // Elsewhere, the code that an unbound word points to needs more than a call.
        if cfg!(target_arch = "x86_64") && self.is_ambiguous(import) {
            // SAFETY: the caller's promise. This is what a call from the module does.
            unsafe { std::mem::transmute::<usize, extern "C" fn()>(import.held())() };
            let orders = [Order::GlobalFirst, Order::OwnFirst].into_iter();
            let mut both = orders.zip(self.definitions(import.name, import.version));
            self.order.set(both.find(|(_, it)| *it == Some(import.held())).map(|(order, _)| order));
        }
    }

    /// Sends each import to a wrapper, once the function that it went to is stored for that.
    ///
    /// # Safety
    /// Each wrapper can stand for its import's function.
    pub unsafe fn wrap<'a>(
        &self,
        calls: impl Iterator<Item = (Import<'a>, usize, &'static AtomicUsize)>,
    ) {
        let calls: Vec<_> = calls.collect();
        let calls = calls.iter().filter_map(|&(ref import, wrapper, stored)| {
            let is_elsewhere = |it: &usize| self.holder(*it).is_some_and(|it| !it.is_executable());
            let next =
                self.target(import).filter(|it| import.held() != wrapper && is_elsewhere(it))?;
            // A module whose call goes to another definition than the first one's is left alone.
            let first = stored.compare_exchange(0, next, Relaxed, Relaxed).err();
            first.is_none_or(|first| first == next).then_some((import, wrapper))
        });
        // SAFETY: the caller's promise.
        unsafe { self.redirect(&calls.collect::<Vec<_>>()) };
    }

    /// Sends each of its calls to an address. Returns false if the system forbids that.
    ///
    /// # Safety
    /// Each address is of a function that can be called in place of the import, and stays loaded.
    pub unsafe fn redirect(&self, calls: &[(&Import, usize)]) -> bool {
        calls.is_empty()
            || self.image.with_writable_words(|| {
                calls.iter().for_each(|(import, address)| import.word.store(*address, Relaxed));
            })
    }
}
