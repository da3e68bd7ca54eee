//! The plugins that `LAGGARD_TOOLS` names.
//!
//! They are loaded as the library starts, where the loader may be used. They get a thread only in
//! a process that records, and again in each forked child that does.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;

use laggard_probe::registry;

use super::abi::*;
use super::subscription::Tool;
use crate::host::control::Control;
use crate::host::session::Config;

static PLUGINS: OnceLock<Vec<(&Path, Tool)>> = OnceLock::new();
static HOST: Host = Host { abi: LAGGARD_TOOL_ABI, summary, status_text };

unsafe extern "C" fn summary(
    table: *const c_char,
    schema: *mut ArrowSchema,
    rows: *mut ArrowArray,
) -> c_int {
    // SAFETY: the header's contract is that function's.
    unsafe { super::summary(table, schema, rows) }
}

extern "C" fn status_text(status: c_int) -> *const c_char {
    explain(status).as_ptr()
}

pub(crate) fn load_plugins(config: &'static Config) {
    let load = |path: &'static PathBuf| match load(path) {
        Ok(tool) => tool.map(|tool| (path.as_path(), tool)),
        Err(why) => {
            complain(path, &why);
            None
        }
    };
    let _ = PLUGINS.set(config.settings.tools.iter().filter_map(load).collect());
    Control::get().inspect(|control| start_plugins(config, control));
}

/// Only the first call after loading does anything.
pub(crate) fn start_plugins(config: &Config, control: &Control) {
    let Some(plugins) = PLUGINS.get() else { return };
    if !control.tools.has_plugins.swap(true, SeqCst) {
        for (path, tool) in plugins {
            if let Err(status) = control.tools.add(*tool, true, config) {
                complain(path, &explain(status).to_string_lossy());
            }
        }
    }
}

fn complain(path: &Path, why: &str) {
    let topic = format!("LAGGARD_TOOLS: {} is not used", path.display());
    registry::warn(&topic, || format!("{topic}: {why}"));
}

/// A plugin may decline.
fn load(path: &Path) -> Result<Option<Tool>, String> {
    type Entry = unsafe extern "C" fn(*const Host) -> *const Subscriber;
    // The loader would not look for a bare name in the working directory.
    let path = if path.is_file() { Path::new(".").join(path) } else { path.into() };
    let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the user vouches for the library, whose entry has the header's type. It is never
    // closed. `dlerror` gives null or a terminated string, which its next call frees.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        if library.is_null() {
            let why = libc::dlerror().as_ref().map(|text| CStr::from_ptr(text));
            let why = why.unwrap_or_default().to_string_lossy().into_owned();
            while !libc::dlerror().is_null() {}
            return Err(why);
        }
        let entry = libc::dlsym(library, c"laggard_tool".as_ptr());
        if entry.is_null() {
            while !libc::dlerror().is_null() {}
            return Err("it has no function named laggard_tool".into());
        }
        let subscriber = std::mem::transmute::<*mut c_void, Entry>(entry)(&HOST);
        let tool = (!subscriber.is_null()).then(|| Tool::check(subscriber)).transpose();
        tool.map_err(|status| explain(status).to_string_lossy().into_owned())
    }
}
