//! The system's SQLite, loaded when it is needed so that Laggard builds and runs without it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{NonNull, null, null_mut};

use anyhow::{Context, Result, anyhow};
use libloading::Library;

type Handle = *mut c_void;
const READ_ONLY: c_int = 1;
const OK: c_int = 0;
const ROW: c_int = 100;
const DONE: c_int = 101;

/// Takes a row's values, as text.
type Each<'a> = &'a mut dyn FnMut(&[Option<&str>]) -> Result<()>;

/// Runs one query on a database, which is only read.
pub fn query(path: &Path, query: &str, each: Each) -> Result<()> {
    // SAFETY: loading SQLite has no side effects.
    let library = unsafe { Library::new("libsqlite3.so.0") }
        .context("it needs libsqlite3.so.0; install SQLite, or export the tables as CSV")?;
    // An absolute path is never taken for a URI.
    let path = CString::new(std::path::absolute(path)?.as_os_str().as_bytes())?;
    let query = CString::new(query)?;
    // SAFETY: the types are those of sqlite3.h. A value is used only until the next step, and the
    // statement and the connection are released once, last. Both may be null by then.
    unsafe {
        macro_rules! function {
            ($name:literal: fn($($argument:ty),*) -> $result:ty) => {
                *library.get::<unsafe extern "C" fn($($argument),*) -> $result>($name)?
            };
        }
        let open = function!(b"sqlite3_open_v2": fn(*const c_char, *mut Handle, c_int, *const c_char) -> c_int);
        let prepare = function!(b"sqlite3_prepare_v2": fn(Handle, *const c_char, c_int, *mut Handle, Handle) -> c_int);
        let step = function!(b"sqlite3_step": fn(Handle) -> c_int);
        let columns = function!(b"sqlite3_column_count": fn(Handle) -> c_int);
        let text = function!(b"sqlite3_column_text": fn(Handle, c_int) -> *mut c_char);
        let message = function!(b"sqlite3_errmsg": fn(Handle) -> *const c_char);
        let finalize = function!(b"sqlite3_finalize": fn(Handle) -> c_int);
        let close = function!(b"sqlite3_close": fn(Handle) -> c_int);

        let (mut database, mut statement) = (null_mut(), null_mut());
        let mut status = open(path.as_ptr(), &mut database, READ_ONLY, null());
        if status == OK {
            status = prepare(database, query.as_ptr(), -1, &mut statement, null_mut());
        }
        let mut outcome = Ok(());
        while outcome.is_ok() && matches!(status, OK | ROW) {
            status = step(statement);
            if status == ROW {
                let values = (0..columns(statement)).map(|at| NonNull::new(text(statement, at)));
                let row: Vec<_> =
                    values.map(|it| CStr::from_ptr(it?.as_ptr()).to_str().ok()).collect();
                outcome = each(&row);
            }
        }
        if outcome.is_ok() && status != DONE {
            let why = CStr::from_ptr(message(database)).to_string_lossy();
            outcome = Err(anyhow!("it is not a whole LMT database: {why}"));
        }
        finalize(statement);
        close(database);
        outcome
    }
}
