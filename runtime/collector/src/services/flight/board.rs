//! Files of lines, to which some processes add while others follow.
//!
//! A host's processes tell one another of anomalies in one, and `laggard trigger` asks in another.
//!
//! A file needs no open descriptor, mapping or clean-up, and survives any of the processes.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use laggard_dump::tables::TOPOLOGY;

/// The most that is read at once, and the most characters of a note.
const MOST_BYTES: u64 = 256 << 10;
const MOST_TEXT: usize = 200;

/// One line.
#[derive(Debug, PartialEq)]
pub(super) struct Note {
    /// What sort it is, in one word.
    pub kind: String,
    /// Whose it is, or when a request was made; and two times.
    pub numbers: [u64; 3],
    pub text: String,
}

impl Note {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.splitn(5, ' ');
        let kind = words.next()?.into();
        let mut number = || words.next()?.parse().ok().filter(|number| *number < 1 << 62);
        let numbers = [number()?, number()?, number()?];
        Some(Self { kind, numbers, text: clean(words.next()?) })
    }
}

/// Text that fits on a line.
pub(super) fn clean(text: &str) -> String {
    text.chars().take(MOST_TEXT).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// What to add to a monotonic time for one that holds in every time namespace.
pub(super) fn epoch_ns() -> u64 {
    let unix_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    unix_ns.saturating_sub(laggard_probe::monotonic_ns())
}

pub(super) struct Board {
    path: PathBuf,
    read: u64,
}

impl Board {
    /// Follows what is added from now on.
    pub fn follow(path: PathBuf) -> Self {
        Self { read: fs::metadata(&path).map_or(0, |found| found.len()), path }
    }

    pub fn post(&self, Note { kind, numbers: [who, from, to], text }: &Note) -> io::Result<()> {
        let line = format!("{kind} {who} {from} {to} {}\n", clean(text));
        File::options().append(true).create(true).open(&self.path)?.write_all(line.as_bytes())
    }

    /// Whether it has grown. A client of a file server knows that of its own host's writes.
    pub fn has_news(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|found| found.len() > self.read)
    }

    pub fn news(&mut self) -> Vec<Note> {
        let mut bytes = Vec::new();
        let _ = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.read))?;
            file.take(MOST_BYTES).read_to_end(&mut bytes)
        });
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        self.read +=
            if whole == 0 && bytes.len() as u64 == MOST_BYTES { MOST_BYTES } else { whole as u64 };
        String::from_utf8_lossy(&bytes[..whole]).lines().filter_map(Note::parse).collect()
    }
}

/// Where the user's requests are, in a run or in what a host's stages share.
pub(super) fn requests(common: &Path) -> PathBuf {
    common.join(TOPOLOGY.name).join(".requests")
}

/// Asks a running job to keep its events from some time before now to some time after.
pub fn request(run: &Path, before_ns: u64, after_ns: u64, reason: &str) -> io::Result<()> {
    fs::create_dir_all(run.join(TOPOLOGY.name))?;
    let numbers = [epoch_ns() + laggard_probe::monotonic_ns(), before_ns, after_ns];
    let note = Note { kind: "user".into(), numbers, text: reason.into() };
    Board::follow(requests(run)).post(&note)
}

/// Brings the requests from a run to a host that stages. Several processes may do so at once.
pub(crate) fn relay(run: &Path, common: &Path) {
    let _ = fs::read(requests(run)).and_then(|all| {
        let mut options = File::options();
        options.write(true).create(true).truncate(false).open(requests(common))?.write_all(&all)
    });
}
