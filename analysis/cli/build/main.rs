//! Gathers the files that the command holds inside itself.

mod libraries;
mod scripts;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    libraries::gather();
    scripts::gather()
}
