//! The allocator that the program would have had.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A function of type `F`, found on first use.
pub struct Next<F>(&'static CStr, AtomicUsize, std::marker::PhantomData<F>);

type Sized2 = unsafe extern "C" fn(usize, usize) -> *mut c_void;

pub static MALLOC: Next<unsafe extern "C" fn(usize) -> *mut c_void> = Next::new(c"malloc");
pub static CALLOC: Next<Sized2> = Next::new(c"calloc");
pub static MEMALIGN: Next<Sized2> = Next::new(c"memalign");
pub static ALIGNED_ALLOC: Next<Sized2> = Next::new(c"aligned_alloc");
pub static REALLOC: Next<unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void> =
    Next::new(c"realloc");
pub static POSIX_MEMALIGN: Next<unsafe extern "C" fn(*mut *mut c_void, usize, usize) -> c_int> =
    Next::new(c"posix_memalign");
pub static FREE: Next<unsafe extern "C" fn(*mut c_void)> = Next::new(c"free");

/// The thread that is inside `dlsym`, which in older glibc allocates, and copes if that fails.
static FINDER: AtomicUsize = AtomicUsize::new(0);

impl<F: Copy> Next<F> {
    const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicUsize::new(0), std::marker::PhantomData)
    }

    /// `None` only for a call from within the search itself.
    #[inline(always)]
    pub fn get(&self) -> Option<F> {
        if self.1.load(Relaxed) == 0 {
            find_all();
        }
        let address = self.1.load(Relaxed);
        // SAFETY: `F` is a function pointer of the type that C gives this name.
        (address != 0).then(|| unsafe { std::mem::transmute_copy(&address) })
    }

    fn find(&self) {
        // SAFETY: the name is terminated.
        self.1.store(unsafe { libc::dlsym(libc::RTLD_NEXT, self.0.as_ptr()) } as usize, Relaxed);
    }
}

/// All at once, and early, since a later `dlsym` would clear the program's `dlerror`.
#[cold]
pub fn find_all() {
    // SAFETY: no preconditions.
    let this = unsafe { libc::pthread_self() } as usize;
    if FINDER.swap(this, Relaxed) != this {
        MALLOC.find();
        FREE.find();
        CALLOC.find();
        REALLOC.find();
        MEMALIGN.find();
        ALIGNED_ALLOC.find();
        POSIX_MEMALIGN.find();
        FINDER.store(0, Relaxed);
    }
}
