//! The modules in a process, and redirecting their calls.
//!
//! A module calls a function of another through a word that the loader fills in. Writing a wrapper's
//! address there affects only that module, and only while Laggard is on. It does not depend on the
//! order of linking, and the word tells exactly which definition the call would have reached.

mod module;
mod scope;

pub use laggard_image::{Image, Import};
pub use module::{Module, for_each_new_module, has_unvisited_modules, inspect_images};
