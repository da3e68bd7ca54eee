//! Finds the definitions that ours hide.

use std::ffi::{CStr, CString, c_void};
use std::io::Write;
use std::sync::atomic::Ordering::{Relaxed, Release};

use laggard_image::{Image, each_module};

use crate::abi::Mpi;
use crate::dispatch::guarded;
use crate::entries::{Entry, Way};

/// The module that holds an address: where it starts, and its file.
pub fn module_of(address: usize) -> Option<(usize, &'static CStr)> {
    // SAFETY: `info` is plain data, valid for writing. The name lives as long as the module, and
    // callers use it at once.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found =
            libc::dladdr(address as *const c_void, &mut info) != 0 && !info.dli_fname.is_null();
        is_found.then(|| (info.dli_fbase as usize, CStr::from_ptr(info.dli_fname)))
    }
}

pub fn is_ours(address: usize) -> bool {
    let start = |address| module_of(address).map(|(start, _)| start);
    start(address) == start(is_ours as *const () as usize)
}

fn symbol(scope: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: `scope` is a handle or one of the two pseudo-handles. A failure must not be left for
    // the program's next `dlerror`.
    unsafe {
        let address = libc::dlsym(scope, name.as_ptr()) as usize;
        if address == 0 {
            libc::dlerror();
        }
        (address != 0).then_some(address)
    }
}

/// What the program itself gets for a name, which for a variable may be its own copy.
pub fn global(name: &CStr) -> Option<usize> {
    symbol(libc::RTLD_DEFAULT, name)
}

/// A definition in a loaded module or in what it depends on. The module is kept loaded.
pub fn within(file: &CStr, name: &CStr) -> Option<usize> {
    // SAFETY: `RTLD_NOLOAD` loads and runs nothing, and the handle is closed at most once.
    unsafe {
        let handle = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() {
            libc::dlerror();
            return None;
        }
        let found = symbol(handle, name).filter(|&address| !is_ours(address));
        if found.is_none() {
            libc::dlclose(handle);
        }
        found
    }
}

/// The next definition of a name, for a caller that `binding` has not seen, such as one that used
/// `dlsym`. Only its own dependencies, or some other module's, may have it.
fn next(name: &CStr, caller: u64) -> Option<usize> {
    let near_caller = || within(module_of(caller as usize)?.1, name);
    let anywhere = || {
        let mut files: Vec<CString> = Vec::new();
        each_module(|info| {
            if !info.dlpi_name.is_null() {
                // SAFETY: the loader's names are terminated strings.
                files.push(unsafe { CStr::from_ptr(info.dlpi_name) }.into());
            }
        });
        files.iter().filter(|file| !file.is_empty()).find_map(|file| within(file, name))
    };
    symbol(libc::RTLD_NEXT, name).or_else(near_caller).or_else(anywhere)
}

/// The library that does the work of a function: its own, or the MPI beneath it if it is a tool's.
fn library_behind(function: usize) -> Option<(usize, &'static CStr)> {
    let own = module_of(function)?;
    let beneath_tool = || {
        let mut is_tool = false;
        each_module(|info| {
            // SAFETY: no module is unloaded during the walk.
            let image = unsafe { Image::new(info) };
            is_tool |= image.contains(function) && image.imports(&["PMPI_"]).next().is_some();
        });
        is_tool.then(|| next(c"PMPI_Init", function as u64))?
    };
    // A library in front may have a `PMPI_Init` of its own.
    let within_own =
        [c"PMPI_Comm_group", c"PMPI_Init"].into_iter().find_map(|it| within(own.1, it));
    within_own.or_else(beneath_tool).map_or(Some(own), module_of)
}

/// Prepares an entry for its first call. Where there is no definition, the program ends as the
/// loader would have ended it.
#[cold]
pub fn resolve(entry: &Entry, caller: u64) -> usize {
    let settled = Some(entry.target.load(Relaxed)).filter(|&target| target != 0);
    let Some(next) = settled.or_else(|| next(entry.symbol, caller)) else {
        let _ = writeln!(
            std::io::stderr(),
            "symbol lookup error: undefined symbol: {}",
            entry.symbol.to_string_lossy()
        );
        // SAFETY: no preconditions.
        unsafe { libc::_exit(127) }
    };
    entry.claim(next);
    if entry.must_keep {
        module_of(next).and_then(|(_, file)| within(file, entry.symbol));
    }
    if !matches!(entry.way, Way::Fortran) {
        guarded(|| {
            if let Some(mpi) = library_behind(next).and_then(Mpi::of_library) {
                entry.mpi.store(std::ptr::from_ref(mpi).cast_mut(), Relaxed);
            }
        });
    }
    if let Way::Profiling(_) = entry.way {
        entry
            .is_behind
            .store(global(&entry.symbol[1..]).is_some_and(|first| !is_ours(first)), Relaxed);
    }
    entry.next.store(next, Release);
    next
}
