//! Checks an archive's files before the library sees them. It would read past the end of a short
//! one, into whatever was in memory.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// What every file begins with: a chunk header.
const START: u8 = 3;
/// What a file of definitions or events ends with: the ends of the file and of the buffer.
const END: [u8; 2] = [2, 1];

/// The length of a file that looks whole.
pub(super) fn check(path: &Path) -> Result<u64, String> {
    let name = path.display();
    let (file, len) = open(path).map_err(|problem| format!("{name} {problem}"))?;
    let (mut start, mut end) = ([0], [0; 3]);
    let read = file.read_exact_at(&mut start, 0);
    if read.is_ok() && start != [START] {
        return Err(format!("{name} is not an OTF2 file"));
    }
    match file.read_exact_at(&mut end, len.saturating_sub(3)) {
        // A trace that was kept among source files may have gained a newline.
        Ok(()) if end.strip_suffix(b"\n").unwrap_or(&end).ends_with(&END) => Ok(len),
        _ => Err(format!("{name} is cut short")),
    }
}

fn open(path: &Path) -> Result<(File, u64), String> {
    let problem = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => "is missing".to_owned(),
        _ => format!("cannot be opened: {error}"),
    };
    let metadata = path.metadata().map_err(problem)?;
    match (metadata.is_file(), metadata.len()) {
        (false, _) => Err("is not a regular file".into()),
        (_, 0) => Err("is empty".into()),
        (_, len) => Ok((File::open(path).map_err(problem)?, len)),
    }
}

fn is_anchor(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "otf2")
}

/// The anchor file in a directory, or beside it and of the same name.
pub fn anchor_near(directory: &Path) -> Option<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let beside = PathBuf::from_iter(directory.components()).with_extension("otf2");
    entries.chain([beside]).filter(|path| is_anchor(path) && path.is_file()).min()
}

pub(super) fn check_anchor(path: &Path) -> Result<(), String> {
    if path.is_dir() {
        return Err(match anchor_near(path) {
            Some(anchor) => {
                format!("it is a directory; give its anchor file, {}", anchor.display())
            }
            None => "it is a directory with no .otf2 file".into(),
        });
    }
    let (file, _) = open(path).map_err(|problem| format!("it {problem}"))?;
    let mut start = [0; 7];
    if file.read_exact_at(&mut start, 0).is_err() || &start[2..] != b"OTF2\0" {
        return Err("it is not the anchor file of an OTF2 trace, NAME.otf2".into());
    }
    if is_anchor(path) { Ok(()) } else { Err("an anchor file's name must end in .otf2".into()) }
}
