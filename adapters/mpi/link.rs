//! For build scripts: makes an adapter's shared library need `liblaggard.so`.

use std::path::Path;
use std::process::Command;

/// Cargo cannot order one shared library after another, so an empty one in `out` lends its name.
pub fn beside_liblaggard(out: &Path, soname: &str) {
    let name = out.join("liblaggard.so");
    let compiler = std::env::var("RUSTC_LINKER").unwrap_or("cc".into());
    let arguments =
        ["-shared", "-nostdlib", "-Wl,-soname,liblaggard.so", "-x", "c", "/dev/null", "-o"];
    let status = Command::new(compiler).args(arguments).arg(&name).status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "the C compiler cannot link a shared library"
    );
    println!(
        "cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname},-z,nodelete,-rpath,$ORIGIN,--no-as-needed"
    );
    println!("cargo::rustc-cdylib-link-arg={}", name.display());
}
