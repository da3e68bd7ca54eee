//! Tells a program's own code from that of the libraries that launch its loops.

use crate::Location;

const NAMESPACES: [&str; 5] = ["Kokkos::", "RAJA::", "camp::", "laggard::", "std::"];
/// Parts of the paths of their headers and sources.
const PATHS: [&str; 10] = [
    "/Kokkos_",
    "/RAJA/RAJA.hpp",
    "/RAJA/index/",
    "/RAJA/internal/",
    "/RAJA/pattern/",
    "/RAJA/policy/",
    "/RAJA/util/",
    "/include/camp/",
    "/laggard/raja.hpp",
    "/include/c++/",
];

impl Location {
    /// Whether this is in Kokkos, RAJA or the C++ library. An inlined template may have only its
    /// file to show that.
    pub fn is_library(&self) -> bool {
        let (function, file) = (self.function.as_deref(), self.file.as_deref());
        // Some of their templates defeat the demangler.
        let is_mangled = |name: &str| {
            let rest = name.strip_prefix("_Z").unwrap_or_default();
            let rest = rest.trim_start_matches(['Z', 'N', 'K']);
            rest.starts_with("4RAJA") || rest.starts_with("6Kokkos")
        };
        function.is_some_and(|name| NAMESPACES.iter().any(|space| name.starts_with(space)))
            || function.is_some_and(is_mangled)
            || file.is_some_and(|file| PATHS.iter().any(|part| file.contains(part)))
    }
}

/// Whether a shared library's file is Kokkos's or RAJA's own.
pub fn is_library_file(name: &str) -> bool {
    ["libkokkoscore.", "libtrilinos_kokkoscore.", "libRAJA."].iter().any(|it| name.starts_with(it))
}
