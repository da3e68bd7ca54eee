//! Points a module's calls into libgomp at the wrappers.

use laggard_loader::{Image, Import, Module};

use crate::entry::{Entry, Runtime, is_wrapper};
use crate::functions::Role;

/// Has a module's OpenMP recorded from now on.
pub fn attach(module: &Module) {
    let imports: Vec<Import> = module.image.imports(&["GOMP_", "omp_"]).collect();
    let target = |import: &Import| {
        Some(import.held()).filter(|&it| is_wrapper(it)).or_else(|| module.target(import))
    };
    let mut calls: Vec<(&Import, usize)> =
        imports.iter().filter_map(|import| Some((import, target(import)?))).collect();
    let mut has_wrapper = false;
    for (import, address) in &mut calls {
        if let Some(wrapper) = wrapper(module, import, *address) {
            (*address, has_wrapper) = (wrapper, true);
        }
    }
    // The other calls are bound now too. Left until their first use, they could go to a runtime that
    // has been loaded since, and knows nothing of this one's teams.
    if has_wrapper {
        // SAFETY: each address is the import's own function, or a wrapper that passes the call on.
        unsafe { module.redirect(&calls) };
    }
}

/// Whether a library is LLVM's or Intel's runtime, which has libgomp's functions too, but reports
/// their calls through OMPT.
pub(crate) fn reports_by_itself(image: &Image) -> bool {
    image.find(c"__kmpc_fork_call", None).is_some()
}

fn wrapper(module: &Module, import: &Import, next: usize) -> Option<usize> {
    let (role, holder) = (Role::of(import.name.to_str().ok()?)?, module.holder(next)?);
    // A function of the executable is the program's own, or else a jump through its own word.
    if is_wrapper(next) || holder.is_executable() {
        return None;
    }
    // The holder may be another tool, in front of the runtime.
    let find = |name| holder.find(name, None).or_else(|| module.look_up(name, None));
    let (thread_number, team_size) = (find(c"omp_get_thread_num")?, find(c"omp_get_num_threads")?);
    if reports_by_itself(module.holder(thread_number)?) {
        return None;
    }
    // SAFETY: these are the functions of those names.
    Entry { role, next, runtime: unsafe { Runtime::new(thread_number, team_size) } }.wrapper()
}
