//! The few functions of CPython that the methods need, found in the running interpreter.
//!
//! All are in its stable ABI since 3.10, and no object's layout is assumed. So the library is not
//! linked to Python, and one build serves every version, with or without the interpreter's lock.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

/// A `PyObject *`. As a result, null means that an exception is set.
pub type Object = *mut c_void;

/// `PyMethodDef`.
#[repr(C)]
pub struct Method {
    name: *const c_char,
    function: *const (),
    convention: c_int,
    documentation: *const c_char,
}

// SAFETY: it points only to constants and code, and nobody changes it.
unsafe impl Sync for Method {}

impl Method {
    /// `METH_O`: the function gets its state and one argument.
    pub const fn of_one(
        name: &'static CStr,
        function: unsafe extern "C-unwind" fn(Object, Object) -> Object,
    ) -> Self {
        Self::new(name, function as *const (), 0x08)
    }

    /// `METH_FASTCALL`: it gets its state, an array of arguments, and their number.
    pub const fn of_any(
        name: &'static CStr,
        function: unsafe extern "C-unwind" fn(Object, *const Object, isize) -> Object,
    ) -> Self {
        Self::new(name, function as *const (), 0x80)
    }

    const fn new(name: &'static CStr, function: *const (), convention: c_int) -> Self {
        Self { name: name.as_ptr(), function, convention, documentation: std::ptr::null() }
    }

    pub fn name(&self) -> &CStr {
        // SAFETY: `new` took it from a static string.
        unsafe { CStr::from_ptr(self.name) }
    }
}

fn symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is terminated. A failure must not be left for the program's `dlerror`.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if address.is_null() {
            libc::dlerror();
            return None;
        }
        Some(address)
    }
}

/// Python ends a daemon thread by unwinding it, wherever it next wants the interpreter's lock.
macro_rules! functions {
    ($($field:ident = $name:literal: fn $arguments:tt $(-> $result:ty)?;)*) => {
        pub struct Python {
            none: usize,
            $(pub $field: unsafe extern "C-unwind" fn $arguments $(-> $result)?,)*
        }

        fn find() -> Option<Python> {
            Some(Python {
                none: symbol(c"_Py_NoneStruct")? as usize,
                // SAFETY: this is the function's type in `Python.h`.
                $($field: unsafe {
                    std::mem::transmute::<
                        *mut c_void,
                        unsafe extern "C-unwind" fn $arguments $(-> $result)?,
                    >(symbol($name)?)
                },)*
            })
        }
    };
}

functions! {
    hold = c"Py_IncRef": fn(Object);
    release = c"Py_DecRef": fn(Object);
    attribute = c"PyObject_GetAttr": fn(Object, Object) -> Object;
    call = c"PyObject_CallFunctionObjArgs": fn(Object, ...) -> Object;
    refuse_arguments = c"PyErr_BadArgument": fn() -> c_int;
    tuple_item = c"PyTuple_GetItem": fn(Object, isize) -> Object;
    dictionary_len = c"PyDict_Size": fn(Object) -> isize;
    new_bool = c"PyBool_FromLong": fn(isize) -> Object;
    new_integer = c"PyLong_FromSize_t": fn(usize) -> Object;
    integer = c"PyLong_AsSsize_t": fn(Object) -> isize;
    new_bytes = c"PyBytes_FromStringAndSize": fn(*const u8, usize) -> Object;
    bytes_parts = c"PyBytes_AsStringAndSize": fn(Object, *mut *const u8, *mut usize) -> c_int;
    frame = c"PyEval_GetFrame": fn() -> Object;
    frame_code = c"PyFrame_GetCode": fn(Object) -> Object;
}

static PYTHON: OnceLock<Option<Python>> = OnceLock::new();

impl Python {
    /// `None` in a process that does not have all of the functions.
    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        PYTHON.get_or_init(find).as_ref()
    }

    /// A new reference to `None`.
    ///
    /// # Safety
    /// The caller has been called by the interpreter.
    pub unsafe fn none(&self) -> Object {
        // SAFETY: the caller's promise.
        unsafe { (self.hold)(self.none as Object) };
        self.none as Object
    }

    /// The contents of a `bytes`. For anything else, it sets an exception.
    ///
    /// # Safety
    /// As for [`none`](Self::none), and the object outlives the result.
    pub unsafe fn bytes<'a>(&self, object: Object) -> Option<&'a [u8]> {
        let (mut start, mut len) = (std::ptr::null(), 0);
        // SAFETY: the caller's promise. A `bytes` never changes.
        unsafe {
            ((self.bytes_parts)(object, &mut start, &mut len) == 0)
                .then(|| std::slice::from_raw_parts(start, len))
        }
    }
}
