//! Makes the library need `liblaggard.so`.

#[path = "../../adapters/mpi/link.rs"]
mod link;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let out = std::env::var_os("OUT_DIR").expect("cargo sets it");
    link::beside_liblaggard(out.as_ref(), "liblaggard_tune.so");
}
