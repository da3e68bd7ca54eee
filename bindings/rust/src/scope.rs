//! Regions that end when they are dropped.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::api::{Api, Text, api, with_c_string};

/// A region from here to the end of the block. The name is a literal, which is the fastest form.
///
/// ```
/// fn relax() {
///     laggard::scope!("relax");
/// }
/// ```
#[macro_export]
macro_rules! scope {
    ($name:literal) => {
        let _scope = {
            static ID: ::core::sync::atomic::AtomicU32 = ::core::sync::atomic::AtomicU32::new(0);
            $crate::Scope::literal(
                &ID,
                const {
                    match ::core::ffi::CStr::from_bytes_with_nul(
                        ::core::concat!($name, "\0").as_bytes(),
                    ) {
                        ::core::result::Result::Ok(name) => name,
                        _ => ::core::panic!("a region's name cannot hold a NUL"),
                    }
                },
            )
        };
    };
}

/// A region that lasts as long as this value.
///
/// A region belongs to its thread, so this is not `Send`. Nor should it be held across an `.await`;
/// use `tracing` there.
///
/// ```compile_fail
/// let scope = laggard::Scope::new("moved");
/// std::thread::spawn(move || drop(scope));
/// ```
#[must_use = "the region ends when this is dropped"]
pub struct Scope {
    /// The name's id, or 0 if the region is not recorded.
    id: u32,
    thread: PhantomData<*const ()>,
}

impl Scope {
    /// Begins a region with any name.
    #[inline]
    pub fn new(name: &str) -> Self {
        // SAFETY: the name is terminated.
        let begin =
            |api| with_c_string(name, |name| unsafe { begin(api, &AtomicU32::new(0), name) });
        Self { id: api().map_or(0, begin), thread: PhantomData }
    }

    /// For [`scope!`]. `id` starts as 0, and is only ever used with this name.
    #[doc(hidden)]
    #[inline(always)]
    pub fn literal(id: &AtomicU32, name: &CStr) -> Self {
        // SAFETY: the name is terminated.
        let begin = |api| unsafe { begin(api, id, name.as_ptr()) };
        Self { id: api().map_or(0, begin), thread: PhantomData }
    }
}

/// # Safety
/// `name` is terminated.
#[inline(always)]
unsafe fn begin(api: &Api, id: &AtomicU32, name: Text) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { (api.begin_literal)(id, name) };
    id.load(Relaxed)
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if self.id != 0
            && let Some(api) = api()
        {
            // SAFETY: the name is terminated. With its id known, it is not read.
            unsafe { (api.end_literal)(&AtomicU32::new(self.id), c"".as_ptr()) }
        }
    }
}
