//! Points a module's calls into libgomp at the wrappers.

use std::ffi::CStr;

use laggard_loader::{Image, Import, Module};

use crate::entry::{Entry, Runtime, is_wrapper};
use crate::functions::Role;
use crate::unseen::{has_libgomp_inside, note_gap};

/// Functions that can be called at any time, and to no effect.
const HARMLESS: [&CStr; 2] = [c"omp_get_thread_num", c"omp_get_num_threads"];

/// Has a module's OpenMP recorded from now on.
pub fn attach(module: &Module) {
    if !redirect(module) || has_libgomp_inside(module.image) {
        note_gap();
    }
}

/// Returns false if calls that should be recorded are left as they are.
fn redirect(module: &Module) -> bool {
    let imports: Vec<Import> = module.image.imports(&["GOMP_", "omp_"]).collect();
    if imports.iter().any(|import| is_wrapper(import.held()))
        || imports.iter().all(|it| role(it).is_none())
    {
        return true;
    }
    for import in imports.iter().filter(|import| HARMLESS.contains(&import.name)) {
        // SAFETY: as that list says.
        unsafe { module.settle_by_calling(import) };
    }
    if imports.iter().any(|import| module.is_ambiguous(import)) {
        return false;
    }
    let (mut calls, mut has_wrapper) = (Vec::new(), false);
    for (import, next) in imports.iter().filter_map(|it| Some((it, module.target(it)?))) {
        let address = match entry(module, import, next).map(Entry::wrapper) {
            Some(Some(wrapper)) => wrapper,
            Some(None) => return false,
            None => next,
        };
        has_wrapper |= address != next;
        calls.push((import, address));
    }
    // The other calls are bound now too. Left until their first use, they could go to a runtime that
    // has been loaded since, and knows nothing of this one's teams.
    // SAFETY: each address is the import's own function, or a wrapper that passes the call on.
    !has_wrapper || unsafe { module.redirect(&calls) }
}

pub(crate) fn role(import: &Import) -> Option<Role> {
    Role::of(import.name.to_str().ok()?)
}

/// Whether a library is LLVM's or Intel's runtime, which has libgomp's functions too, but reports
/// their calls through OMPT.
pub(crate) fn reports_by_itself(image: &Image) -> bool {
    image.find(c"__kmpc_fork_call", None).is_some()
}

/// How a call is recorded, unless it is none of our business.
fn entry(module: &Module, import: &Import, next: usize) -> Option<Entry> {
    let (role, holder) = (role(import)?, module.holder(next)?);
    // A function of the executable is the program's own, or else a jump through its own word.
    if holder.is_executable() {
        return None;
    }
    // The holder may be another tool, in front of the runtime.
    let find = |name| holder.find(name, None).or_else(|| module.look_up(name, None));
    let (thread_number, team_size) = (find(c"omp_get_thread_num")?, find(c"omp_get_num_threads")?);
    if reports_by_itself(module.holder(thread_number)?) {
        return None;
    }
    // SAFETY: these are the functions of those names.
    Some(Entry { role, next, runtime: unsafe { Runtime::new(thread_number, team_size) } })
}
