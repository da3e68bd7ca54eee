//! The variables that name a tool to Kokkos, RAJA and NVTX.

use std::ffi::OsStr;
use std::path::Path;

/// Kokkos's from 3.7 on, Kokkos's old one, RAJA's and NVTX's. Each names one tool.
pub const VARIABLES: [&str; 4] =
    ["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY", "RAJA_PLUGINS", "NVTX_INJECTION64_PATH"];

/// Whether a value names Laggard and nothing else.
pub fn is_ours(value: &OsStr) -> bool {
    Path::new(value).ends_with("liblaggard.so") && !value.as_encoded_bytes().contains(&b';')
}

/// Kokkos aborts if its two variables differ, as they do when a script under `laggard run` names its
/// own tool in one. Laggard then gives up the other.
pub fn give_way() {
    let [new, old, ..] = VARIABLES;
    let (Some(a), Some(b)) = (std::env::var_os(new), std::env::var_os(old)) else { return };
    if a != b && (is_ours(&a) || is_ours(&b)) {
        crate::environ::remove(&[if is_ours(&a) { new } else { old }]);
    }
}
