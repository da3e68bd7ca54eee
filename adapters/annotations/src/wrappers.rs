//! Wrappers that stand between a module and a library's functions.

use std::sync::atomic::AtomicUsize;

use laggard_loader::Module;

pub struct Wrapper {
    pub name: &'static str,
    pub address: fn() -> usize,
    /// The library's own function.
    pub next: &'static AtomicUsize,
}

/// A library's calls of its own functions count too, since its Fortran module makes those.
pub fn attach(module: &Module, prefixes: &[&str], wrappers: &[Wrapper]) {
    let calls = module.image.references(prefixes).filter_map(|import| {
        let wrapper = wrappers.iter().find(|it| it.name.as_bytes() == import.name.to_bytes())?;
        Some((import, (wrapper.address)(), wrapper.next))
    });
    // SAFETY: each wrapper has its function's signature, and passes the call on.
    unsafe { module.wrap(calls) };
}

/// A list of wrappers, from lines of `["symbol" ...](arguments) -> result, |call| body;`. In the body, `call()`
/// makes the real call. An exception may pass through it.
macro_rules! wrappers {
    ($([$($name:literal)+] $arguments:tt -> $result:ty, |$call:ident| $body:expr;)*) => {
        &[$($($crate::wrappers::wrappers!(@one $name $arguments $result, $call $body),)+)*]
    };
    (@one $name:literal ($($argument:ident: $type:ty),*) $result:ty, $call:ident $body:expr) => {{
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        unsafe extern "C-unwind" fn wrapper($($argument: $type),*) -> $result {
            type Real = unsafe extern "C-unwind" fn($($type),*) -> $result;
            // SAFETY: the program's own call, passed on. `NEXT` is set before any call is redirected.
            let $call = || unsafe { std::mem::transmute::<usize, Real>(NEXT.load(Relaxed))($($argument),*) };
            $body
        }
        $crate::wrappers::Wrapper { name: $name, address: || wrapper as *const () as usize, next: &NEXT }
    }};
}

pub(crate) use wrappers;
