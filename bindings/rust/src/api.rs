//! The functions of `laggard.h`, from whichever copy of the runtime records this process.
//!
//! `laggard run` preloads `liblaggard.so`, and two copies would each record a part.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};

use crate::own;

pub(crate) type Text = *const c_char;

macro_rules! api {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(crate) struct Api {
            enabled: &'static AtomicI32,
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Api {
            fn own() -> Self {
                Self { enabled: &laggard_probe::ENABLED, $($name: own::$name,)* }
            }

            /// What an older library lacks is left to our own copy, which is off.
            fn shared(enabled: &'static AtomicI32) -> Self {
                let mut api = Self { enabled, ..Self::own() };
                $(if let Some(found) = symbol(concat!("laggard_", stringify!($name))) {
                    type Function = unsafe extern "C" fn($($argument),*) $(-> $result)?;
                    // SAFETY: this is the function's type in every release.
                    api.$name = unsafe { std::mem::transmute::<*mut c_void, Function>(found) };
                })*
                api
            }
        }
    };
}

api! {
    begin_literal(&AtomicU32, Text);
    end_literal(&AtomicU32, Text);
    set_int(Text, i64);
    set_double(Text, f64);
    set_string(Text, Text);
    flush();
    pause();
    resume();
    trigger(Text);
    checkpoint_begin(c_int);
    checkpoint_end(c_int, u64);
    checkpoint_durable(c_int);
    restart_begin(c_int);
    restart_end(c_int, u64);
}

static API: OnceLock<Api> = OnceLock::new();

/// `None` while nothing is recorded. The first call starts the runtime, if it is wanted.
#[inline(always)]
pub(crate) fn api() -> Option<&'static Api> {
    Some(API.get_or_init(choose)).filter(|api| api.enabled.load(Relaxed) != 0)
}

/// Two copies would each record a part of the program, so one that is loaded already wins.
fn choose() -> Api {
    let _errno = laggard_probe::KeepErrno::default();
    match symbol("laggard_begin_literal").and(symbol("laggard_enabled")) {
        // SAFETY: that is an `int`, in a library that is never unloaded.
        Some(enabled) => Api::shared(unsafe { AtomicI32::from_ptr(enabled.cast()) }),
        None => {
            own::start();
            Api::own()
        }
    }
}

fn symbol(name: &str) -> Option<*mut c_void> {
    // SAFETY: the name is terminated. A failure must not be left for the program's next `dlerror`.
    let found = with_c_string(name, |name| unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, name);
        libc::dlerror();
        found
    });
    (!found.is_null()).then_some(found)
}

/// Lends a terminated copy of some text. A short one needs no allocation.
pub(crate) fn with_c_string<T>(text: &str, call: impl FnOnce(Text) -> T) -> T {
    let mut short = [0; 128];
    if text.len() < short.len() && !text.contains('\0') {
        short[..text.len()].copy_from_slice(text.as_bytes());
        return call(short.as_ptr().cast());
    }
    call((text.replace('\0', "\\x00") + "\0").as_ptr().cast())
}
