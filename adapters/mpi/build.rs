//! Turns `functions.txt` into entry points, and makes the library need `liblaggard.so`.

mod link;

use std::fmt::Write;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=functions.txt");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    std::fs::write(out.join("functions.rs"), entry_points(include_str!("functions.txt")))
        .expect("OUT_DIR is writable");
    link::beside_liblaggard(&out, "liblaggard_mpi.so");
}

fn entry_points(table: &str) -> String {
    let mut code = String::new();
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (name, role, letters) = (fields[0], fields[1], fields[2].trim_matches('-'));
        let has = |variant| fields.get(3).is_some_and(|variants| variants.contains(variant));
        let started = letters.trim_end_matches('s');
        let info = if role == "Message" { "" } else { "." };
        let forms = [
            (true, name.to_owned(), letters.to_owned(), false),
            (has('i'), format!("I{}", name.to_lowercase()), format!("{started}r"), false),
            (has('p'), format!("{name}_init"), format!("{started}{info}r"), true),
        ];
        for (_, name, letters, is_persistent) in forms.into_iter().filter(|(exists, ..)| *exists) {
            let fortran = ["_", "__", "_f08_", "_f08ts_", "_f08_large_", "_f08ts_large_"];
            for suffix in &fortran[..if has('c') { 6 } else { 4 }] {
                let _ = writeln!(
                    code,
                    "entry!(\"mpi_{}{suffix}\", Way::Fortran, Any);",
                    name.to_lowercase()
                );
            }
            for large in &["", "_c"][..if has('c') { 2 } else { 1 }] {
                let known =
                    if has('!') && !is_persistent && large.is_empty() { "This" } else { "Any" };
                let _ = writeln!(
                    code,
                    "function!(\"MPI_{name}{large}\", {role}, {letters:?}, {is_persistent}, {known});"
                );
            }
        }
    }
    code
}
