//! Lets `liblaggard_tune`, where it is loaded, add hints to an `MPI_File_open`.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;

use crate::abi::Handle;
use crate::arguments::Arguments;
use crate::entries::{Entry, Known, Way};
use crate::files;
use crate::frame::Frame;
use crate::room::Room;

type Before =
    unsafe extern "C" fn(*const c_char, Handle, *const c_char, &mut Handle, bool) -> *mut c_void;
type After = unsafe extern "C" fn(*mut c_void, *const c_char);

/// Drop it once the call has returned.
pub struct Tuned {
    added: *mut c_void,
    name: CString,
    after: After,
}

/// # Safety
/// `T` is the function's type.
unsafe fn find<T>(name: &CStr) -> Option<T> {
    // SAFETY: the caller's promise. A failure must not be left for the program's `dlerror`.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

impl Tuned {
    /// Ranks must give the same hints, so this does not depend on whether a rank still records.
    ///
    /// # Safety
    /// `frame` has the arguments of a call to `entry`.
    #[inline(always)]
    pub unsafe fn before<K: Known>(entry: &Entry, frame: Frame) -> Option<Self> {
        let (Way::C(function) | Way::Profiling(function)) = entry.way else { return None };
        // SAFETY: it is null, or points to a static.
        let (mpi, mut room) = (unsafe { entry.mpi.load(Relaxed).as_ref() }?, Room::new());
        // SAFETY: the caller's promise.
        let mut arguments = unsafe { Arguments::<K>::new(frame, function, mpi.abi, &mut room) };
        if !(arguments.has(b'H') && arguments.has(b'F')) {
            return None;
        }
        // SAFETY: these are the definitions in `actors/tune`.
        let (before, after): (Before, After) =
            unsafe { (find(c"laggard_tune1_before_open")?, find(c"laggard_tune1_after_open")?) };
        let name = CString::new(arguments.text(b'F')?).ok()?;
        let (communicator, mut info) = (arguments.handle(b'c')?, arguments.handle(b'I')?);
        let is_null = info == mpi.null_info;
        // SAFETY: the strings are terminated, and the handles are that library's.
        let added =
            unsafe { before(mpi.file.as_ptr(), communicator, name.as_ptr(), &mut info, is_null) };
        arguments.replace_info(info);
        (!added.is_null()).then(|| Self { added, name, after })
    }
}

impl Drop for Tuned {
    fn drop(&mut self) {
        let path = files::resolve(self.name.to_bytes());
        // SAFETY: `added` is from `before`, and is not used again.
        unsafe {
            (self.after)(self.added, path.as_ref().map_or(std::ptr::null(), |it| it.as_ptr()))
        };
    }
}
