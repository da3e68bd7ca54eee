//! Regions as functions that CPython calls directly, at a tenth of the cost of `ctypes`.
//!
//! The package's `_builtins.py` makes a built-in function of each method here, with a *state* of its
//! choice, which the interpreter passes first. Each does what its namesake in the package does.
//!
//! Every method is unsafe in the same way: only the interpreter may call it, with the state that
//! its comment names. None holds anything with a destructor while Python code can run.

mod abi;
mod open;

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use abi::{Method, Object, Python};

static METHODS: [Method; 7] = [
    Method::of_one(c"begin", begin),
    Method::of_one(c"begin_if_shallow", begin_if_shallow),
    Method::of_one(c"end", end),
    Method::of_any(c"depth", depth),
    Method::of_one(c"name_at", name_at),
    Method::of_one(c"__enter__", enter),
    Method::of_any(c"__exit__", exit),
];

/// The `PyMethodDef` of this name; or null if there is none, or this process has no CPython.
///
/// # Safety
/// `name` is terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_binding1_python_method(name: *const c_char) -> *const Method {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) };
    let found = Python::get().and_then(|_| METHODS.iter().find(|it| it.name() == name));
    found.map_or(std::ptr::null(), std::ptr::from_ref)
}

/// Runs a method, in which `None` means that an exception has been set.
#[inline(always)]
fn answer(method: impl FnOnce(&Python) -> Option<Object>) -> Object {
    Python::get().and_then(method).unwrap_or(null_mut())
}

/// Takes a name.
unsafe extern "C-unwind" fn begin(_: Object, name: Object) -> Object {
    // SAFETY: the interpreter holds the argument for the call.
    answer(|python| unsafe { python.bytes(name).map(open::begin).map(|()| python.none()) })
}

/// Takes a name. Its state is the depth from which it begins nothing, and returns false.
unsafe extern "C-unwind" fn begin_if_shallow(deep: Object, name: Object) -> Object {
    // SAFETY: the interpreter holds the state and the argument for the call.
    answer(|python| unsafe {
        let is_shallow = open::depth() < (python.integer)(deep) as usize;
        if is_shallow {
            open::begin(python.bytes(name)?);
        }
        Some((python.new_bool)(is_shallow.into()))
    })
}

/// Takes a name.
unsafe extern "C-unwind" fn end(_: Object, name: Object) -> Object {
    // SAFETY: the interpreter holds the argument for the call.
    answer(|python| unsafe { python.bytes(name).map(open::end).map(|()| python.none()) })
}

unsafe extern "C-unwind" fn depth(_: Object, _: *const Object, _: isize) -> Object {
    // SAFETY: the interpreter has called.
    answer(|python| Some(unsafe { (python.new_integer)(open::depth()) }))
}

/// Takes a depth.
unsafe extern "C-unwind" fn name_at(_: Object, depth: Object) -> Object {
    // SAFETY: the interpreter holds the argument for the call. Making a `bytes` runs no Python code.
    answer(|python| unsafe {
        let copy = |name: &[u8]| (python.new_bytes)(name.as_ptr(), name.len());
        let found = open::with_name_at((python.integer)(depth) as usize, copy);
        found.or_else(|| refuse(python))
    })
}

/// The state of `__enter__` and `__exit__` is a tuple of these.
#[derive(Clone, Copy)]
enum Item {
    /// The name of the attribute in which a region has its own.
    NameAttribute,
    /// `"co_flags"`.
    FlagsAttribute,
    /// The flags of code that can be suspended.
    Suspendable,
    /// A dictionary that is empty unless some block is being left out.
    Skipping,
    /// The region's own methods, which deal with both of those cases.
    GeneralEnter,
    GeneralExit,
}

/// A call of `__enter__` or `__exit__`. The interpreter holds both objects while it lasts.
struct Block<'a> {
    python: &'a Python,
    state: Object,
    region: Object,
}

impl Block<'_> {
    fn item(&self, item: Item) -> Object {
        // SAFETY: the state is a tuple that has every item.
        unsafe { (self.python.tuple_item)(self.state, item as isize) }
    }

    /// Of the code that called. With no such code, there is nothing to suspend.
    fn can_be_suspended(&self) -> Option<bool> {
        let python = self.python;
        // SAFETY: the frame is running, and the two new references are released after their use.
        unsafe {
            let Some(frame) = made((python.frame)()) else { return Some(false) };
            let code = (python.frame_code)(frame);
            let flags = (python.attribute)(code, self.item(Item::FlagsAttribute));
            (python.release)(code);
            let bits = (python.integer)(made(flags)?);
            (python.release)(flags);
            Some(bits & (python.integer)(self.item(Item::Suspendable)) != 0)
        }
    }

    /// Gives `mark` the region's name, and returns `None` to Python.
    #[inline(always)]
    fn record(&self, mark: fn(&[u8])) -> Option<Object> {
        let python = self.python;
        // SAFETY: the name is a new reference, which is released after its use.
        unsafe {
            let name = made((python.attribute)(self.region, self.item(Item::NameAttribute)))?;
            let marked = python.bytes(name).map(mark);
            (python.release)(name);
            marked.map(|()| python.none())
        }
    }
}

/// Takes a region. A built-in function has no frame, so the general method sees the same caller.
unsafe extern "C-unwind" fn enter(state: Object, region: Object) -> Object {
    answer(|python| {
        let block = Block { python, state, region };
        if !block.can_be_suspended()? {
            return block.record(open::begin);
        }
        // SAFETY: the list of arguments ends with a null.
        made(unsafe { (python.call)(block.item(Item::GeneralEnter), region, END) })
    })
}

/// Takes a region and the three parts of an exception.
unsafe extern "C-unwind" fn exit(state: Object, arguments: *const Object, count: isize) -> Object {
    // SAFETY: the interpreter holds `count` arguments for the call. The list ends with a null.
    answer(|python| unsafe {
        if count != 4 {
            return refuse(python);
        }
        let [region, kind, error, traceback] = arguments.cast::<[Object; 4]>().read();
        let block = Block { python, state, region };
        if (python.dictionary_len)(block.item(Item::Skipping)) == 0 {
            return block.record(open::end);
        }
        made((python.call)(block.item(Item::GeneralExit), region, kind, error, traceback, END))
    })
}

const END: Object = null_mut();

fn made(object: Object) -> Option<Object> {
    (!object.is_null()).then_some(object)
}

/// Raises a `TypeError`.
///
/// # Safety
/// The caller has been called by the interpreter.
unsafe fn refuse(python: &Python) -> Option<Object> {
    // SAFETY: the caller's promise.
    unsafe { (python.refuse_arguments)() };
    None
}
