//! `cargo install` installs only programs, so the command then carries the libraries that it
//! preloads. Stable Cargo cannot depend on a shared library as a file, so a second Cargo builds them.

use std::env::{var, var_os};
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARIES: [(&str, &str); 5] = [
    ("laggard-c", "liblaggard.so"),
    ("laggard-mpi", "liblaggard_mpi.so"),
    ("laggard-posix", "liblaggard_io.so"),
    ("laggard-heap", "liblaggard_heap.so"),
    ("laggard-tune", "liblaggard_tune.so"),
];
const SOURCES: [&str; 7] =
    ["Cargo.lock", "Cargo.toml", "actors", "adapters", "analysis", "bindings/c", "runtime"];

fn main() {
    let cargo_set = |name| var(name).expect("cargo sets it");
    let out = PathBuf::from(cargo_set("OUT_DIR"));
    let root = Path::new(&cargo_set("CARGO_MANIFEST_DIR")).join("../..");
    let profile = cargo_set("PROFILE");
    // A debug build is for tests and lints, unless it is of a checkout that Cargo made and marked.
    let may_be_installed = profile == "release" || root.join(".cargo-ok").exists();

    let (mut entries, mut digest) = (String::new(), DefaultHasher::new());
    if var_os("CARGO_FEATURE_CARRY").is_some() && may_be_installed {
        let built = build(&root, &out, &profile);
        for (_, name) in LIBRARIES {
            let bytes = std::fs::read(built.join(name)).expect("cargo has built it");
            bytes.hash(&mut digest);
            std::fs::write(out.join(name), bytes).expect("OUT_DIR is writable");
            let _ = write!(entries, "({name:?}, include_bytes!({name:?})),");
        }
    }
    let code = format!(
        "const LIBRARIES: &[(&str, &[u8])] = &[{entries}];\nconst DIGEST: &str = \"{:016x}\";\n",
        digest.finish()
    );
    std::fs::write(out.join("carried.rs"), code).expect("OUT_DIR is writable");
}

/// Returns the directory that holds the libraries.
fn build(root: &Path, out: &Path, profile: &str) -> PathBuf {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    // The first Cargo has locked its own directory. One that is kept serves the next install too.
    let kept = var_os("CARGO_TARGET_DIR").map(PathBuf::from).filter(|path| path.is_absolute());
    let mut directory = kept.as_deref().unwrap_or(out).join("carried");
    let mut cargo = Command::new(var_os("CARGO").expect("cargo sets it"));
    cargo.current_dir(root).args(["build", "--locked", "--target-dir"]).arg(&directory);
    cargo.env("CARGO_BUILD_BUILD_DIR", &directory).env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo.args(LIBRARIES.iter().flat_map(|(package, _)| ["-p", package]));
    cargo.args((profile == "release").then_some("--release"));
    cargo.env_remove("CARGO_BUILD_TARGET");
    if let Some(target) = var_os("TARGET").filter(|it| Some(it) != var_os("HOST").as_ref()) {
        cargo.arg("--target").arg(&target);
        directory.push(target);
    }
    let status = cargo.stdout(std::io::stderr()).status();
    assert!(status.is_ok_and(|status| status.success()), "Laggard's libraries cannot be built");
    directory.join(profile)
}
