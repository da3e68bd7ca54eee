//! A runtime has room for one tool, and one that the user has chosen keeps its place.

use std::ffi::{c_char, c_uint};
use std::path::PathBuf;

use laggard_probe::{registry, with_thread};

use crate::StartToolResult;

type StartTool = unsafe extern "C" fn(c_uint, *const c_char) -> *mut StartToolResult;

/// What to answer the runtime, if there is another tool. Null makes it go on to those in
/// `OMP_TOOL_LIBRARIES`.
///
/// # Safety
/// The arguments are those of `ompt_start_tool`.
pub(crate) unsafe fn give_way(
    version: c_uint,
    runtime: *const c_char,
) -> Option<*mut StartToolResult> {
    // SAFETY: the caller's promise.
    let offer =
        |(path, start): (PathBuf, StartTool)| Some((path, unsafe { start(version, runtime) }));
    let accepted = loaded().into_iter().filter_map(offer).find(|(_, answer)| !answer.is_null());
    let (path, answer) = accepted.or_else(|| Some((listed()?, std::ptr::null_mut())))?;
    // Recording makes sure that there is a run to hold the warning.
    with_thread(|_| {
        registry::warn("other tool", || {
            format!(
                "OpenMP is not recorded, because its runtime has room for one tool, and {} is that; run without it",
                path.display()
            )
        })
    });
    Some(answer)
}

fn is_ours(file_name: &[u8]) -> bool {
    file_name.starts_with(b"liblaggard")
}

/// The tools that are linked or preloaded. The executable's would have come before Laggard.
fn loaded() -> Vec<(PathBuf, StartTool)> {
    let mut tools = Vec::new();
    laggard_loader::inspect_images(|all| {
        for image in all.iter().filter(|it| !it.is_executable() && !is_ours(it.file_name())) {
            // A runtime has one too, which only looks for the next.
            let is_runtime = image.find(c"__kmpc_fork_call", None).is_some();
            if let Some(start) = image.find(c"ompt_start_tool", None).filter(|_| !is_runtime) {
                // SAFETY: OpenMP gives a function of that name this type.
                let start = unsafe { std::mem::transmute::<usize, StartTool>(start) };
                tools.push((image.path.to_string_lossy().into_owned().into(), start));
            }
        }
    });
    tools
}

fn listed() -> Option<PathBuf> {
    let list = std::env::var_os("OMP_TOOL_LIBRARIES")?;
    // A name with no directory is for the loader to find.
    let exists = |path: &PathBuf| path.components().count() == 1 || path.exists();
    let is_other =
        |path: &PathBuf| path.file_name().is_some_and(|it| !is_ours(it.as_encoded_bytes()));
    std::env::split_paths(&list).filter(is_other).find(exists)
}
