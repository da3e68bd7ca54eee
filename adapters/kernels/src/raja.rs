//! RAJA's runtime plugin: a C++ object, laid out by hand so that no C++ library is needed.

use std::ffi::c_void;
use std::path::Path;

use laggard_probe::Launcher;

use crate::{Reporter, callback, hidden, record};

/// RAJA inlines most of itself even without optimisation.
const CALLERS: usize = 4;
const LONGEST_NAME: usize = 1 << 16;

/// `RAJA::util::PluginContext`, from 2025.03.1 on, with libstdc++'s `std::string`.
#[repr(C)]
struct Context {
    platform: u32,
    name: *const u8,
    len: usize,
    /// The text of a short name, or the capacity of a long one.
    rest: [usize; 2],
}

type Hook = unsafe extern "C" fn(*const Plugin, *const Context);

/// The virtual functions of `RAJA::util::PluginStrategy`, by the Itanium ABI.
#[repr(C)]
struct Table {
    offset_to_top: isize,
    type_info: usize,
    destroy: extern "C" fn(*mut Plugin),
    delete: unsafe extern "C" fn(*mut Plugin),
    init: Hook,
    pre_capture: Hook,
    post_capture: Hook,
    pre_launch: Hook,
    post_launch: Hook,
    finalize: extern "C" fn(*mut Plugin),
}

/// Points at a table's first function.
#[repr(C)]
struct Plugin(*const c_void);

static WITH_NAMES: Table = Table::new(pre_launch::<true>);
static WITHOUT_NAMES: Table = Table::new(pre_launch::<false>);

impl Table {
    const fn new(pre_launch: Hook) -> Self {
        extern "C" fn ignore(_: *const Plugin, _: *const Context) {}
        extern "C" fn nothing(_: *mut Plugin) {}
        unsafe extern "C" fn delete(plugin: *mut Plugin) {
            // SAFETY: RAJA deletes what `instance` gave it, once.
            drop(unsafe { Box::from_raw(plugin) });
        }
        Self {
            offset_to_top: 0,
            type_info: 0,
            destroy: nothing,
            delete,
            init: ignore,
            pre_capture: ignore,
            post_capture: ignore,
            pre_launch,
            post_launch,
            finalize: nothing,
        }
    }

    fn instance(&'static self) -> *mut c_void {
        Box::into_raw(Box::new(Plugin((&raw const self.destroy).cast()))).cast()
    }
}

/// What RAJA calls from 2025.03.1 on, the release that also gave kernels names.
#[unsafe(export_name = "RAJAGetPlugin")]
extern "C" fn get_plugin() -> *mut c_void {
    WITH_NAMES.instance()
}

/// What earlier releases call. Other programs use this name too, so arguments are passed on.
#[unsafe(export_name = "getPlugin")]
extern "C" fn get_old_plugin(a: usize, b: usize, c: usize, d: usize) -> *mut c_void {
    let is_raja_plugin = |function: &*const c_void| {
        let (plugins, file) = (std::env::var_os("RAJA_PLUGINS"), hidden::file_of(*function));
        plugins.zip(file).is_some_and(|(plugins, file)| file.parent() == Some(Path::new(&plugins)))
    };
    let Some(next) = hidden::next(c"getPlugin").filter(|next| !is_raja_plugin(next)) else {
        return WITHOUT_NAMES.instance();
    };
    type Any = unsafe extern "C" fn(usize, usize, usize, usize) -> *mut c_void;
    // SAFETY: this is the call that the program would have made without us.
    unsafe { std::mem::transmute::<*const c_void, Any>(next)(a, b, c, d) }
}

/// The kernel's name, if its string is plainly libstdc++'s. Another library's is not followed.
///
/// # Safety
/// `context` is a launch's, which lives on the stack.
#[inline(always)]
unsafe fn name<'a>(context: *const Context) -> &'a [u8] {
    // SAFETY: a smaller string is followed by more of the stack. A short string points into itself,
    // and RAJA's long ones are allocated to fit, which no other layout passes for.
    unsafe {
        let Context { name, len, rest, .. } = context.read_volatile();
        let is_short = name == (&raw const (*context).rest).cast() && len < 16;
        let is_long = (16..LONGEST_NAME).contains(&len)
            && rest[0] == len
            && (LONGEST_NAME..1 << 56).contains(&(name as usize))
            && (name as usize).is_multiple_of(8);
        if is_short || is_long { std::slice::from_raw_parts(name, len) } else { b"" }
    }
}

unsafe extern "C" fn pre_launch<const HAS_NAME: bool>(
    plugin: *const Plugin,
    context: *const Context,
) {
    // SAFETY: RAJA passes the launch's context.
    let name = if HAS_NAME { unsafe { name(context) } } else { b"" };
    begin(pre_launch::<HAS_NAME> as _, plugin.cast(), context.cast(), name);
}

extern "C" fn post_launch(plugin: *const Plugin, context: *const Context) {
    end(plugin.cast(), context.cast());
}

/// Begins a launch, in `function`. That is called by one plugin, which is called by RAJA.
#[inline(always)]
pub(crate) fn begin(
    function: *const (),
    plugin: *const c_void,
    context: *const c_void,
    name: &[u8],
) {
    let launcher = Launcher { reporter: plugin as usize, token: context as usize };
    let anchor = &std::hint::black_box(0);
    record(|thread| {
        if !thread.is_launched(launcher, Reporter::Wrapper as usize) {
            let site = thread.site_of_callers(callback(function, anchor, 1, CALLERS));
            thread.begin_launch(launcher, name, site, 0);
        }
    });
}

#[inline(always)]
pub(crate) fn end(plugin: *const c_void, context: *const c_void) {
    let launcher = Launcher { reporter: plugin as usize, token: context as usize };
    record(|thread| thread.end_launch(launcher));
}
