//! The line of Python from which mpi4py was called.
//!
//! Only a thread that has the interpreter's lock may ask for it, and mpi4py gives that up around a call.
//! So it is taken after the call, when mpi4py would take it anyway, and cannot hold up another rank.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

use laggard_loader::Module;
use laggard_probe::{KeepErrno, with_thread_to_open};
use laggard_record::Launch;

type Object = *mut c_void;

macro_rules! python {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// Functions that every CPython has from 3.9 on.
        #[allow(non_snake_case)]
        struct Python {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Python {
            fn of(module: &Module) -> Option<Self> {
                Some(Self { $($name: {
                    type Function = unsafe extern "C" fn($($argument),*) $(-> $result)?;
                    let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?;
                    // SAFETY: this is the function's type in Python's stable ABI.
                    unsafe { std::mem::transmute::<usize, Function>(module.look_up(name, None)?) }
                },)* })
            }
        }
    };
}

python! {
    Py_IsInitialized() -> c_int;
    PyGILState_GetThisThreadState() -> Object;
    PyGILState_Ensure() -> c_int;
    PyGILState_Release(c_int);
    PyErr_Occurred() -> Object;
    PyErr_Clear();
    PyEval_GetFrame() -> Object;
    PyFrame_GetCode(Object) -> Object;
    PyFrame_GetLineNumber(Object) -> c_int;
    PyObject_GetAttrString(Object, *const c_char) -> Object;
    PyUnicode_AsUTF8(Object) -> *const c_char;
    PyInterpreterState_Main() -> Object;
    PyInterpreterState_Head() -> Object;
    Py_IncRef(Object);
    Py_DecRef(Object);
}

/// mpi4py's code, and its interpreter.
static MPI4PY: OnceLock<(Range<u64>, Python)> = OnceLock::new();

/// Call from a constructor.
pub(crate) fn attach(module: &Module) {
    let is_named = module.image.file_name().starts_with(b"MPI.");
    let start = is_named.then(|| module.image.find(c"PyInit_MPI", None)).flatten();
    if let Some((_, code)) = start.and_then(|start| laggard_probe::code_range(start as u64))
        && let Some(python) = Python::of(module)
    {
        let _ = MPI4PY.set((code, python));
    }
}

/// Whether a call at this site is mpi4py's. Its callers are then the interpreter's, and say nothing.
#[inline(always)]
pub(crate) fn is_mpi4py(site: u64) -> bool {
    MPI4PY.get().is_some_and(|(code, _)| code.contains(&site))
}

/// Gives the call that the thread is about to end its line of Python, if it is mpi4py's.
#[inline(always)]
pub(crate) fn place_call() {
    if let Some((code, python)) = MPI4PY.get() {
        python.place_call(code);
    }
}

impl Python {
    #[inline(never)]
    fn place_call(&self, mpi4py: &Range<u64>) {
        let mut site = None;
        with_thread_to_open(|thread| site = thread.site_of_call());
        let Some(site) = site.filter(|site| mpi4py.contains(site)) else { return };
        let _errno = KeepErrno::default();
        // SAFETY: the interpreter is running, knows this thread, and is the only one, as the calls for its
        // lock require. The frame is borrowed while that is held, and the code is given back.
        unsafe {
            if (self.Py_IsInitialized)() == 0
                || (self.PyGILState_GetThisThreadState)().is_null()
                || (self.PyInterpreterState_Head)() != (self.PyInterpreterState_Main)()
            {
                return;
            }
            let state = (self.PyGILState_Ensure)();
            let frame = if (self.PyErr_Occurred)().is_null() {
                (self.PyEval_GetFrame)()
            } else {
                std::ptr::null_mut()
            };
            if !frame.is_null() {
                let (code, line) =
                    ((self.PyFrame_GetCode)(frame), (self.PyFrame_GetLineNumber)(frame));
                with_thread_to_open(|thread| {
                    let key = [code as usize, line as usize, site as usize, 0];
                    let place = thread.site_of_source(key, || self.describe(code, line, site));
                    thread.move_call(place);
                });
                (self.Py_DecRef)(code);
            }
            (self.PyGILState_Release)(state);
        }
    }

    /// # Safety
    /// The thread has the interpreter's lock, and `code` is a code object.
    unsafe fn describe(&self, code: Object, line: c_int, site: u64) -> Launch {
        // SAFETY: the caller's promise. The text lasts as long as its object.
        let text = |name: &CStr| unsafe {
            let object = (self.PyObject_GetAttrString)(code, name.as_ptr());
            let bytes =
                if object.is_null() { std::ptr::null() } else { (self.PyUnicode_AsUTF8)(object) };
            let text =
                (!bytes.is_null()).then(|| CStr::from_ptr(bytes).to_string_lossy().into_owned());
            (self.PyErr_Clear)();
            (self.Py_DecRef)(object);
            text
        };
        // SAFETY: as above. It is kept for good, so that its address never stands for other code.
        unsafe { (self.Py_IncRef)(code) };
        let (modules, addresses) = laggard_probe::registry::locate(site)
            .map(|(module, at)| (u64::from(module), at))
            .into_iter()
            .unzip();
        let (function, file) = (text(c"co_name"), text(c"co_filename"));
        Launch {
            function,
            file,
            line: u32::try_from(line).ok(),
            modules,
            addresses,
            ..Launch::default()
        }
    }
}
