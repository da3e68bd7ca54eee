//! Reads executables and libraries: where a recorded address is in the source, and what a file
//! imports and exports. None of this runs inside the application.
#![forbid(unsafe_code)]

mod binary;
mod calls;
mod demangle;
mod library;
mod linkage;
mod mix;
mod spin;

pub use binary::{Binary, Location, SymbolError};
pub use demangle::{type_name, variable_name};
pub use library::is_library_file;
pub use linkage::Linkage;
pub use mix::CLASSES;
