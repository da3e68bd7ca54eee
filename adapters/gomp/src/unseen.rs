//! Finds the modules whose OpenMP is out of sight, so that the report does not say that there was none.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laggard_loader::{Image, has_unvisited_modules, inspect_images};
use laggard_probe::registry;

use crate::binding::{reports_by_itself, role};
use crate::entry::is_wrapper;

static HAS_GAP: AtomicBool = AtomicBool::new(false);

/// Notes that some module may have OpenMP that is not recorded.
pub(crate) fn note_gap() {
    HAS_GAP.store(true, Relaxed);
}

/// Warns of each such module that is loaded now. Where there can be none, this is quick.
pub fn warn_of_unseen() {
    if registry::loads().is_none() || !(HAS_GAP.load(Relaxed) || has_unvisited_modules()) {
        return;
    }
    for warning in warnings() {
        // Recording makes sure that there is a run to hold the warning.
        crate::record(|_| registry::warn(&warning, || warning.clone()));
    }
}

fn warnings() -> Vec<String> {
    let mut warnings = Vec::new();
    inspect_images(|images| {
        for image in images {
            let name = match image.is_executable() {
                true => "the program".into(),
                false => image.path.to_string_lossy(),
            };
            if has_libgomp_inside(image) {
                warnings.push(format!(
                    "OpenMP in {name} was not recorded, because libgomp is linked into it statically; link it with the shared libgomp"
                ));
            } else if calls_libgomp_directly(image, images) {
                warnings.push(format!(
                    "OpenMP in {name} was not recorded, because Laggard missed its loading, or could not tell which runtime it has; use `laggard run`, with no -pg, and set LD_BIND_NOW=1"
                ));
            }
        }
    });
    warnings
}

fn calls_libgomp_directly(image: &Image, all: &[Image]) -> bool {
    let constructs = image.imports(&["GOMP_"]);
    let mut wrapped = constructs.filter(|import| role(import).is_some());
    wrapped.any(|import| {
        let target = import.held();
        // A word that still points into its own module has never been called through.
        let holder = all.iter().find(|it| it.contains(target)).filter(|_| !image.contains(target));
        !is_wrapper(target)
            && holder.is_some_and(|it| !reports_by_itself(it) && !it.is_executable())
    })
}

/// Such a module may be stripped, but still has the names of libgomp's variables.
pub(crate) fn has_libgomp_inside(image: &Image) -> bool {
    let is_runtime = memchr::memmem::find(image.file_name(), b"gomp").is_some();
    // Few but libgomp call this, and it spares searching every library's constants.
    let binds_threads = || image.imports(&["pthread_attr_setaffinity_np"]).next().is_some();
    if is_runtime || (image.is_dynamic() && !binds_threads()) {
        return false;
    }
    // In two parts, or Laggard would find it in itself.
    let variable = ["GOMP_SPIN", std::hint::black_box("COUNT")].concat();
    let is_constant = |flags| flags & (libc::PF_R | libc::PF_W) == libc::PF_R;
    image.segments(libc::PT_LOAD).filter(|(_, flags)| is_constant(*flags)).any(|(range, _)| {
        // SAFETY: the segment is mapped and readable, and nothing writes it.
        let bytes = unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) };
        memchr::memmem::find(bytes, variable.as_bytes()).is_some()
    })
}
