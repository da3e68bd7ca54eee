//! Link options for `liblaggard.so`.

fn main() {
    // Threads, fork handlers and the OpenMP runtime keep pointers into the library, so `dlclose`
    // must leave it mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,liblaggard.so,-z,nodelete");
}
