//! The instructions that differ between x86-64 and AArch64. Both modules have the same names.
//!
//! The macros are the bodies of naked functions. Machine code that only one adapter needs is beside that.
#![no_std]

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod own;

pub use own::*;
