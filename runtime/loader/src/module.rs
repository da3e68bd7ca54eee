//! Where a module's calls go, and sending them elsewhere.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use laggard_probe::{Undisturbed, registry};

use crate::image::{Image, Import};

/// Passes all modules, none of which is unloaded meanwhile. `inspect` must not call the loader.
pub fn inspect_images(inspect: impl FnOnce(&[Image])) {
    registry::inspect_modules(|all| {
        // SAFETY: as just said.
        inspect(&all.iter().map(|info| unsafe { Image::new(info) }).collect::<Vec<_>>());
    });
}

/// Visits the modules that have been loaded since the last call. After an unloading, that is all.
///
/// # Safety
/// No other thread is loading or unloading a module. That holds in a constructor.
pub unsafe fn for_each_new_module(mut visit: impl FnMut(&Module)) {
    static VISITED: AtomicUsize = AtomicUsize::new(0);
    static UNLOADS: AtomicU64 = AtomicU64::new(0);
    let (mut images, mut visited) = (Vec::new(), 0);
    let _undisturbed = Undisturbed::default();
    registry::inspect_modules(|all| {
        // The loader's list only grows until a module is unloaded.
        let has_only_grown = UNLOADS.swap(all[0].dlpi_subs, Relaxed) == all[0].dlpi_subs;
        let before = VISITED.swap(all.len(), Relaxed);
        visited = if has_only_grown { before } else { 0 };
        if visited < all.len() {
            // SAFETY: the caller's promise.
            images.extend(all.iter().map(|info| unsafe { Image::new(info) }));
        }
    });
    images.iter().skip(visited).for_each(|image| visit(&Module { image, all: &images }));
}

/// A module among all that are loaded.
pub struct Module<'a> {
    /// Its own tables.
    pub image: &'a Image<'a>,
    all: &'a [Image<'a>],
}

impl Module<'_> {
    /// The module that an address is in.
    pub fn holder(&self, address: usize) -> Option<&Image<'_>> {
        self.all.iter().find(|image| image.contains(address))
    }

    /// The function that one of its calls goes to.
    pub fn target(&self, import: &Import) -> Option<usize> {
        let held = import.word.load(Relaxed);
        // Until a lazily bound call is first made, its word points into the module itself.
        match self.image.contains(held) {
            true => self.look_up(import.name, import.version),
            false => self.holder(held).map(|_| held),
        }
    }

    /// What the loader would find: a global definition, or else one of the module's own libraries'.
    pub fn look_up(&self, name: &CStr, version: Option<&CStr>) -> Option<usize> {
        // Another tool's wrapper has no version, and serves for any.
        let first = global(name, None).and_then(|it| self.holder(it)?.find(name, version));
        first.or_else(|| global(name, Some(version?))).or_else(|| {
            let library = |needed| self.all.iter().find(|image| image.answers_to(needed));
            self.image.needed().filter_map(library).find_map(|it| it.find(name, version))
        })
    }

    /// Sends each of its calls to an address. Where the system forbids that, nothing changes.
    ///
    /// # Safety
    /// Each address is of a function that can be called in place of the import, and stays loaded.
    pub unsafe fn redirect(&self, calls: &[(&Import, usize)]) {
        // SAFETY: no preconditions.
        let page = unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize;
        // The loader makes most of the words read-only once it has filled them in.
        let protect = |access| {
            self.image.segments(libc::PT_GNU_RELRO).all(|(range, _)| {
                let (start, end) = (range.start / page * page, range.end / page * page);
                // SAFETY: these are the very pages that the loader protected, and they stay readable.
                unsafe { libc::mprotect(start as *mut c_void, end - start, access) == 0 }
            })
        };
        if !calls.is_empty() && protect(libc::PROT_READ | libc::PROT_WRITE) {
            calls.iter().for_each(|(import, address)| import.word.store(*address, Relaxed));
            protect(libc::PROT_READ);
        }
    }
}

/// A definition that every module can see. As after the loader's own binding, it stays loaded.
fn global(name: &CStr, version: Option<&CStr>) -> Option<usize> {
    // SAFETY: the strings are terminated, and the executable's handle is always valid. `dlerror` only
    // clears the failure, which is not the program's.
    unsafe {
        let within = |scope| match version {
            Some(version) => libc::dlvsym(scope, name.as_ptr(), version.as_ptr()),
            None => libc::dlsym(scope, name.as_ptr()),
        };
        let found = within(libc::dlopen(std::ptr::null(), libc::RTLD_LAZY));
        if found.is_null() {
            while !libc::dlerror().is_null() {}
            return None;
        }
        within(libc::RTLD_DEFAULT);
        Some(found as usize)
    }
}
