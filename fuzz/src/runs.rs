//! The stored runs, and the commands that read them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub struct Stored {
    pub name: String,
    pub files: Vec<(PathBuf, Vec<u8>)>,
}

pub static RUNS: LazyLock<Vec<Stored>> = LazyLock::new(|| {
    let stored = |run: PathBuf| {
        let files = inside(&run).into_iter().flat_map(|table| inside(&table));
        let files = files.filter(|path| path.extension().is_some_and(|it| it == "arrow"));
        let files = files.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
        Stored { name: run.to_str().unwrap().into(), files }
    };
    inside(Path::new("runs")).into_iter().filter(|path| path.is_dir()).map(stored).collect()
});

fn inside(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn pick<T>(among: &[T], number: impl Into<usize>) -> &T {
    &among[number.into() % among.len()]
}

/// One command, so that a quick one is not held up by the slow ones.
pub fn read(run: &str, command: u8) {
    let commands = [
        "report RUN --all",
        "report RUN --json --replay",
        "report RUN --html out",
        "steps RUN --csv",
        "top RUN --once",
        "compare runs/threads RUN --all",
        "bursts RUN --json",
        "track runs/threads RUN",
        "pack RUN -o out",
        "export RUN --format parquet -o out",
        "export RUN --format perfetto -o out",
        "export RUN --format hatchet -o out",
    ];
    let words = pick(&commands, command).replace("RUN", run);
    let _ = laggard_cli::execute(["laggard"].into_iter().chain(words.split(' ')).map(Into::into));
    let _ = fs::remove_dir_all("out").or_else(|_| fs::remove_file("out"));
}

/// Overwrites pieces of one file, and may cut it short.
pub fn bytes(input: &[u8]) {
    let [command, run, file, cut, edits @ ..] = input else { return };
    let run = pick(&RUNS, *run);
    let (path, whole) = pick(&run.files, *file);
    let mut bytes = whole.clone();
    for &[low, high, len, ref value @ ..] in edits.as_chunks::<11>().0 {
        // A file's batches and footer are at its end, after a long schema.
        let back = usize::from(u16::from_le_bytes([low, high]));
        let at = whole.len().saturating_sub(1 + back % whole.len().max(1));
        bytes[at..].iter_mut().zip(&value[..1 << (len % 4)]).for_each(|(old, new)| *old = *new);
    }
    if let Some(share) = cut.checked_sub(192) {
        bytes.truncate(bytes.len() * usize::from(share) / 64);
    }
    fs::write(path, bytes).unwrap();
    read(&run.name, *command);
    fs::write(path, whole).unwrap();
}
