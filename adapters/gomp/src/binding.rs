//! Points modules' calls into libgomp at the wrappers.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use laggard_probe::{Undisturbed, registry};

use crate::entry::{Entry, Runtime, is_wrapper};
use crate::functions::Role;
use crate::image::{Image, Import};

/// How the names of libgomp's OpenMP functions start.
pub(crate) const PREFIXES: &[&[u8]] = &[b"GOMP_", b"omp_"];

/// The modules that have been dealt with. The loader's list only grows until one is unloaded.
static ATTACHED: AtomicUsize = AtomicUsize::new(0);
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// Has the modules that were loaded since the last call recorded from now on.
///
/// # Safety
/// No other thread is loading or unloading a module. That holds in a constructor.
pub unsafe fn attach() {
    let _undisturbed = Undisturbed::default();
    let (mut images, mut unloads) = (Vec::new(), 0);
    registry::inspect_modules(|all| {
        // SAFETY: the caller's promise.
        images.extend(all.iter().map(|info| unsafe { Image::new(info) }));
        unloads = all[0].dlpi_subs;
    });
    let attached = ATTACHED.swap(images.len(), Relaxed);
    let attached = if UNLOADS.swap(unloads, Relaxed) == unloads { attached } else { 0 };
    for image in images.iter().skip(attached) {
        Module { image, all: &images }.attach();
    }
}

/// Whether a library is LLVM's or Intel's runtime, which has libgomp's functions too, but reports
/// their calls through OMPT.
pub(crate) fn reports_by_itself(image: &Image) -> bool {
    image.find(c"__kmpc_fork_call", None).is_some()
}

/// # Safety
/// The import's module is loaded.
pub(crate) unsafe fn word_of(import: &Import) -> &'static AtomicUsize {
    // SAFETY: it is an aligned word of that module, which is only ever written whole.
    unsafe { AtomicUsize::from_ptr(import.slot as *mut usize) }
}

/// A module among all that are loaded.
struct Module<'a> {
    image: &'a Image<'a>,
    all: &'a [Image<'a>],
}

impl Module<'_> {
    fn attach(&self) {
        let imports: Vec<Import> = self.image.imports(PREFIXES).collect();
        let targets: Vec<Option<usize>> = imports.iter().map(|it| self.target(it)).collect();
        let wrappers: Vec<Option<usize>> = (imports.iter().zip(&targets))
            .map(|(import, target)| self.wrapper(import, (*target)?))
            .collect();
        if wrappers.iter().all(Option::is_none) {
            return;
        }
        // The other calls are bound now too. Left until their first use, they could go to a runtime
        // that has been loaded since, and knows nothing of this one's teams.
        let values = wrappers.iter().zip(targets).map(|(wrapper, target)| wrapper.or(target));
        self.with_writable_words(|| {
            for (import, value) in imports.iter().zip(values) {
                // SAFETY: the module is loaded.
                value.inspect(|&value| unsafe { word_of(import) }.store(value, Relaxed));
            }
        });
    }

    fn holder(&self, address: usize) -> Option<&Image<'_>> {
        self.all.iter().find(|image| image.contains(address))
    }

    /// The function that a call goes to. Until a lazily bound one is first made, its word points
    /// into the module itself.
    fn target(&self, import: &Import) -> Option<usize> {
        // SAFETY: the module is loaded.
        let held = unsafe { word_of(import) }.load(Relaxed);
        match self.image.contains(held) && !is_wrapper(held) {
            true => self.look_up(import.name, import.version),
            false => self.holder(held).map(|_| held),
        }
    }

    /// What the loader would find: a global definition, or else one of the module's own libraries'.
    fn look_up(&self, name: &CStr, version: Option<&CStr>) -> Option<usize> {
        // Another tool's wrapper has no version, and serves for any.
        let first = global(name, None).and_then(|it| self.holder(it)?.find(name, version));
        first.or_else(|| global(name, Some(version?))).or_else(|| {
            let library = |needed| self.all.iter().find(|image| image.answers_to(needed));
            self.image.needed().filter_map(library).find_map(|it| it.find(name, version))
        })
    }

    fn wrapper(&self, import: &Import, next: usize) -> Option<usize> {
        let (role, holder) = (Role::of(import.name.to_str().ok()?)?, self.holder(next)?);
        // A function of the executable is the program's own, or else a jump through its own word.
        if is_wrapper(next) || holder.is_executable() {
            return None;
        }
        // The holder may be another tool, in front of the runtime.
        let find = |name| holder.find(name, None).or_else(|| self.look_up(name, None));
        let (thread_number, team_size) =
            (find(c"omp_get_thread_num")?, find(c"omp_get_num_threads")?);
        if reports_by_itself(self.holder(thread_number)?) {
            return None;
        }
        // SAFETY: these are the functions of those names.
        Entry { role, next, runtime: unsafe { Runtime::new(thread_number, team_size) } }.wrapper()
    }

    /// The loader makes most of the words read-only once it has filled them in.
    fn with_writable_words(&self, write: impl FnOnce()) {
        // SAFETY: no preconditions.
        let page = unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize;
        let protect = |access| {
            self.image.segments(libc::PT_GNU_RELRO).all(|(range, _)| {
                let (start, end) = (range.start / page * page, range.end / page * page);
                // SAFETY: these are the very pages that the loader protected, and they stay readable.
                unsafe { libc::mprotect(start as *mut c_void, end - start, access) == 0 }
            })
        };
        if protect(libc::PROT_READ | libc::PROT_WRITE) {
            write();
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
            libc::dlerror();
            return None;
        }
        within(libc::RTLD_DEFAULT);
        Some(found as usize)
    }
}
