//! Finds the program's own lines among the calls that launched a kernel, or led to an MPI call.

use std::time::SystemTime;

use laggard_dump::tables::Site;
use laggard_record::{Launch, Module, is_runtime};
use laggard_symbols::{Location, is_library_file};

use super::Resolver;
use crate::source::{FROM, describe, file_name};

/// As many as are recorded. Inlining may differ between copies of one line, so more would tell those apart.
const CALLERS: usize = 3;

/// A site with no function means that every recorded caller is a library's. `None` if a file that
/// might tell cannot be read.
pub fn site(
    resolver: &mut Resolver,
    launch: &Launch,
    modules: &[Module],
    ran_at: SystemTime,
) -> Option<Site> {
    let Launch { context, function, file, line, .. } = launch.clone();
    for (&module, &address) in launch.modules.iter().zip(&launch.addresses) {
        let module = modules.iter().find(|it| u64::from(it.module) == module)?;
        let name = file_name(&module.path);
        if is_library_file(&name) {
            continue;
        }
        if let Some(Location { function, file, line, .. }) =
            resolver.binary(module, ran_at)?.own_caller(address)
        {
            let function = function.or(Some(format!("{name}+{address:#x}")));
            return Some(Site {
                context,
                function,
                file,
                line,
                body: Some(address),
                callers: None,
            });
        }
    }
    Some(Site { context, function, file, line, body: None, callers: None })
}

/// The program's functions beyond an MPI call's own, with those that are inlined.
pub fn callers(
    resolver: &mut Resolver,
    chain: &Launch,
    modules: &[Module],
    ran_at: SystemTime,
) -> Option<String> {
    let mut names = Vec::new();
    for (&module, &address) in chain.modules.iter().zip(&chain.addresses) {
        let module = modules.iter().find(|it| u64::from(it.module) == module);
        // An interpreter reaches one line of a script in several ways.
        let is_foreign = |path: &str| {
            is_runtime(path)
                || ["libc.so", "libc-", "python", "libpython"]
                    .iter()
                    .any(|it| file_name(path).starts_with(it))
        };
        let Some(binary) =
            module.filter(|it| !is_foreign(&it.path)).and_then(|it| resolver.binary(it, ran_at))
        else {
            break;
        };
        let frames = binary.inlined_at(address.saturating_sub(1)).into_iter().rev();
        names
            .extend(frames.map(|it| describe(it.function.as_deref(), it.file.as_deref(), it.line)));
    }
    let names: Vec<String> =
        names.into_iter().skip(1).flatten().filter(|name| name != "_start").take(CALLERS).collect();
    (!names.is_empty()).then(|| names.join(FROM))
}
