//! Finds the program's own line among the calls that launched a kernel.

use std::time::SystemTime;

use laggard_dump::tables::Site;
use laggard_record::{Launch, Module};
use laggard_symbols::{Location, is_library_file};

use super::Resolver;
use crate::source::file_name;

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
            return Some(Site { context, function, file, line, body: Some(address) });
        }
    }
    Some(Site { context, function, file, line, body: None })
}
