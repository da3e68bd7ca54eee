//! How a place in a program is written.

use std::path::Path;

/// What stands for any instruction in Laggard's own libraries.
pub const OURS: &str = "Laggard itself";

/// What stands between a function and its caller.
pub const FROM: &str = " from ";

/// A path's last part.
pub fn file_name(path: &str) -> String {
    Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether a module is one of Laggard's libraries.
pub fn is_ours(module_path: &str) -> bool {
    file_name(module_path).starts_with("liblaggard")
}

/// `function file:line`, or as much of it as is known.
pub fn describe(function: Option<&str>, file: Option<&str>, line: Option<u32>) -> Option<String> {
    let line = file.zip(line).map(|(file, line)| format!("{}:{line}", file_name(file)));
    let words: Vec<&str> = function.into_iter().chain(line.as_deref()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}

/// A call, and its site if that says more.
pub fn call_at(call: &str, site: &str) -> String {
    let is_named = site.split(FROM).next() == Some(call);
    if is_named { site.into() } else { format!("{call} in {site}") }
}
