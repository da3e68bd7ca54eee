//! Gives each module, as it is loaded, the MPI that it would have had without the wrappers.
//!
//! Our names come first for every module, so the loader binds all calls to them. That is right
//! while there is one global MPI. Otherwise:
//!
//! | The import would have been | Its word gets |
//! |---|---|
//! | A function of the libraries that were opened with it, as in Python, or of a serial stub | An alias of the wrapper, which leads there |
//! | Null, being weak and undefined | Null |
//!
//! And `dlsym` sees one of our names only once some library defines it too.

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use laggard_image::{Image, Import, count_loads};
use rustc_hash::FxHashMap;

use crate::aliases::{self, Aliases};
use crate::entries::{self, Entry};
use crate::scopes::{Modules, Scope};
use crate::{loader, probe};

const PREFIXES: &[&str] = &["MPI_", "PMPI_", "mpi_"];
/// A library of MPI functions has one of these. Looking for all names in every module would be slow.
const MARKS: [&CStr; 6] =
    [c"MPI_Init", c"PMPI_Init", c"MPI_Init_thread", c"mpi_init_", c"mpi_init__", c"mpi_init_f08_"];

struct State {
    /// The loader's count of loads, at the last notice.
    loads: u64,
    exported: Option<FxHashMap<&'static CStr, &'static Entry>>,
    aliases: Aliases,
}

static STATE: Mutex<State> =
    Mutex::new(State { loads: 0, exported: None, aliases: Aliases::new() });

/// Deals with the modules that have been loaded since the last call. `liblaggard` calls it before
/// each module's constructors, even before ours.
///
/// # Safety
/// No other thread is loading or unloading a module. That holds in a constructor.
#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_mpi1_follow_loader() {
    // Waiting could deadlock with the loader's lock, and the next notice catches up.
    let Ok(mut state) = STATE.try_lock() else { return };
    let loads = count_loads();
    if loads == state.loads {
        return;
    }
    let new = (loads - std::mem::replace(&mut state.loads, loads)) as usize;
    // SAFETY: the caller's promise. libc returns a valid pointer to this thread's `errno`.
    unsafe {
        let errno = *libc::__errno_location();
        let follow = || state.follow(&Modules::loaded(new), new == loads as usize);
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(follow));
        *libc::__errno_location() = errno;
    }
}

extern "C" fn on_load() {
    // This library has its own copy of `std`. A failure is reported through the probe.
    std::panic::set_hook(Box::new(|_| {}));
    probe::laggard_call1_follow_loader(laggard_mpi1_follow_loader);
    // SAFETY: this is a constructor.
    unsafe { laggard_mpi1_follow_loader() };
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

fn is_mpi(image: &Image) -> bool {
    MARKS.iter().any(|name| image.find(name, None).is_some())
}

impl State {
    fn follow(&mut self, modules: &Modules, is_first: bool) {
        let Some(ours) = modules.holder(on_load as *const () as usize) else { return };
        let is_other = |image: &&Image| !std::ptr::eq(*image, ours);
        let new = || modules.newest().iter().filter(is_other);
        let users: Vec<(&Image, Vec<Import>)> = new()
            .map(|image| (image, image.references(PREFIXES).collect::<Vec<_>>()))
            .filter(|(_, imports)| !imports.is_empty())
            .collect();
        if !is_first && users.is_empty() && !new().any(is_mpi) {
            return;
        }
        if !users.is_empty() {
            // The loader now answers as it would without us.
            // SAFETY: this library has no versions, and the state is locked.
            unsafe { ours.show_only(|_| false) };
        }
        for (image, imports) in &users {
            let user = User { image, ours, modules, scope: modules.scope_of(image) };
            let changes: Vec<_> = imports.iter().filter_map(|it| self.change(&user, it)).collect();
            if !changes.is_empty() {
                image.with_writable_words(|| {
                    for (import, entry, remedy) in changes {
                        import.word.store(self.value(modules, import, entry, remedy), Relaxed);
                    }
                });
            }
        }
        let mpis: Vec<&Image> =
            modules.all.iter().filter(is_other).filter(|it| is_mpi(it)).collect();
        // SAFETY: as above.
        unsafe { ours.show_only(|name| mpis.iter().any(|mpi| mpi.find(name, None).is_some())) };
    }

    /// For an import whose word must change: its exported entry, and the change.
    fn change<'a>(
        &mut self,
        user: &User,
        import: &'a Import,
    ) -> Option<(&'a Import<'a>, &'static Entry, Remedy)> {
        let by_name = || entries::exported().iter().map(|entry| (entry.symbol, entry)).collect();
        let entry = *self.exported.get_or_insert_with(by_name).get(import.name)?;
        Some((import, entry, user.remedy(entry, import)?))
    }

    fn value(
        &mut self,
        modules: &Modules,
        import: &Import,
        entry: &Entry,
        remedy: Remedy,
    ) -> usize {
        let Remedy::Alias { target, must_keep } = remedy else { return 0 };
        let read = |at: usize| {
            // SAFETY: it was an import's word, so it is aligned, and a loaded module holds it.
            modules.holder(at).map(|_| unsafe { AtomicUsize::from_ptr(at as _) }.load(Relaxed))
        };
        let (word, alias) = (import.word.as_ptr() as usize, entry.alias(target, must_keep));
        self.aliases.add(word, alias, read).unwrap_or_else(|| {
            probe::warn("some MPI calls were not recorded: too many libraries import them");
            target
        })
    }
}

/// What a word must hold instead of what the loader gave it.
enum Remedy {
    Null,
    Alias {
        target: usize,
        /// Whether the target's library could be unloaded before the caller's.
        must_keep: bool,
    },
}

/// A new module that refers to MPI.
struct User<'a> {
    image: &'a Image<'a>,
    ours: &'a Image<'a>,
    modules: &'a Modules,
    scope: Scope<'a>,
}

impl User<'_> {
    fn remedy(&self, entry: &Entry, import: &Import) -> Option<Remedy> {
        let Self { image, ours, modules, scope } = self;
        let held = import.held();
        let is_behind =
            |address| modules.holder(address).is_some_and(|it| modules.follows(it, ours));
        let is_bound = ours.contains(held) && !aliases::is_alias(held);
        // Until a lazily bound call is first made, its word points into the module itself.
        let is_pending = import.may_be_lazy
            && image.contains(held)
            && image.find(import.name, None) != Some(held);
        if !is_bound && !is_pending {
            // An import with a version passes over our name while that is hidden.
            let was_missed = import.version.is_some() && !ours.contains(held) && is_behind(held);
            return was_missed.then_some(Remedy::Alias { target: held, must_keep: false });
        }
        if let Some(target) = loader::global(import.name) {
            // A function ahead of ours is the program's own, or another tool's.
            let is_served = !is_behind(target) || entry.claim(target) || is_pending;
            return (!is_served).then_some(Remedy::Alias { target, must_keep: false });
        }
        let defines = |it: &&Image| it.find(import.name, import.version);
        match scope.members.iter().filter(|it| !std::ptr::eq(**it, *ours)).find_map(defines) {
            Some(target) => Some(Remedy::Alias { target, must_keep: !scope.is_needed(target) }),
            None => (is_bound && import.is_weak && scope.is_whole).then_some(Remedy::Null),
        }
    }
}
