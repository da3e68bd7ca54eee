//! Link options for `liblaggard_state.so`.

fn main() {
    // A copy in the background and a signal's handler may outlast a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,liblaggard_state.so,-z,nodelete");
}
