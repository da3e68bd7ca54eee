//! The definitions that ours hide, and the macro that defines ours.

use std::ffi::c_char;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// An argument or a result. An `int` fills only the low half.
pub type Word = isize;

/// A function of libc, or of the next tool. They all lie in one section, so that they can be listed.
#[repr(C)]
pub struct Next {
    address: AtomicUsize,
    name: &'static str,
}

unsafe extern "C" {
    static __start_laggard_next: [usize; 0];
    static __stop_laggard_next: [usize; 0];
}

extern "C" fn missing() -> Word {
    // SAFETY: libc returns a valid pointer to the calling thread's `errno`.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    -1
}

impl Next {
    /// `name` ends with a terminator.
    pub const fn new(name: &'static str) -> Self {
        Self { address: AtomicUsize::new(0), name }
    }

    /// Another library's constructor may call a function before ours has run.
    #[inline(always)]
    pub fn address(&self) -> usize {
        match self.address.load(Relaxed) {
            0 => self.find(),
            known => known,
        }
    }

    #[cold]
    fn find(&self) -> usize {
        let name: *const c_char = self.name.as_ptr().cast();
        // SAFETY: the names are terminated. A failure must not be left for the program's `dlerror`.
        let address = unsafe {
            let errno = *libc::__errno_location();
            let mut address = libc::dlsym(libc::RTLD_NEXT, name);
            // Newer glibc keeps some functions only for programs that were linked to an older one.
            for version in [c"GLIBC_2.2.5", c"GLIBC_2.4", c"GLIBC_2.17"] {
                if address.is_null() {
                    address = libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr());
                    libc::dlerror();
                }
            }
            *libc::__errno_location() = errno;
            if address.is_null() { missing as *const () as usize } else { address as usize }
        };
        self.address.store(address, Relaxed);
        address
    }
}

/// `dlsym` is not safe in a signal handler, so no call may be the first to need it.
pub fn find_all() {
    // SAFETY: the linker defines the section's bounds, and it holds nothing but these structs.
    let all = unsafe {
        let first = (&raw const __start_laggard_next).cast::<Next>();
        let len = (&raw const __stop_laggard_next).cast::<Next>().offset_from_unsigned(first);
        std::slice::from_raw_parts(first, len)
    };
    all.iter().for_each(|next| _ = next.address());
}

/// Declares `NEXT`, for a function's name.
macro_rules! next {
    ($name:ident) => {
        #[unsafe(link_section = "laggard_next")]
        static NEXT: $crate::next::Next = $crate::next::Next::new(concat!(stringify!($name), "\0"));
    };
}

/// Defines functions by lines of `[names](arguments) |call| body;`, in which `call()` makes the real call.
///
/// The variadic `open` and `fcntl` get their last word in a register like any other. It is passed on
/// as to a variadic function, which is also right for one that is not.
macro_rules! wrap {
    ($([$($name:ident)+] $arguments:tt |$call:ident| $body:expr;)*) => {
        $($($crate::next::wrap!(@one $name $arguments $call $body);)+)*
    };
    (@one $name:ident($first:ident $(, $argument:ident)*) $call:ident $body:expr) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $name($first: Word $(, $argument: Word)*) -> Word {
            $crate::next::next!($name);
            type Real = unsafe extern "C-unwind" fn(Word, ...) -> Word;
            // SAFETY: the program's own call, passed on.
            let $call = || unsafe {
                std::mem::transmute::<usize, Real>(NEXT.address())($first $(, $argument)*)
            };
            $body
        }
    };
}

pub(crate) use {next, wrap};
