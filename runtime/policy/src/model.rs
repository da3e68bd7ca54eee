//! The model's file, which `docs/reference/formats.md` specifies. Every release must read version 1.
//!
//! A tree is stored in the order of a walk, with no links, so no file can describe a cycle.

use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::{MAX_DEPTH, MAX_FEATURES, MAX_LOOPS, MAX_POLICIES, MAX_TREES, Node, Rule, Signature};

/// How every model begins. The version follows.
pub const BEGINNING: &str = "laggard model ";
const VERSION: u32 = 1;
/// The largest file.
pub const MAX_BYTES: usize = 4 << 20;

/// FNV-1a, of 64 bits.
pub fn checksum(bytes: &[u8]) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step)
}

/// The file for some rules.
pub fn write(rules: &[Rule]) -> String {
    let mut out = format!("{BEGINNING}{VERSION}\n");
    for Rule { signature: Signature { name, policies, features }, trees } in rules {
        let _ = writeln!(out, "loop {name}");
        policies.iter().for_each(|policy| _ = writeln!(out, "policy {policy}"));
        features.iter().for_each(|feature| _ = writeln!(out, "feature {feature}"));
        for tree in trees {
            out += "tree\n";
            for node in tree {
                let _ = match node {
                    Node::Leaf(policy) => writeln!(out, "leaf {policy}"),
                    Node::Split { feature, threshold, .. } => {
                        writeln!(out, "split {feature} {threshold:?}")
                    }
                };
            }
        }
    }
    format!("{out}end {:016x}\n", checksum(out.as_bytes()))
}

/// Reads a file, or says why not. A FIFO or a device is refused without waiting for it.
pub fn load(path: &Path) -> Result<Vec<Rule>, String> {
    let read = || {
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = File::options().read(true).custom_flags(flags).open(path)?;
        let mut bytes = Vec::new();
        file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().map_err(|error| format!("cannot be read: {error}"))?;
    parse(&if bytes.len() > MAX_BYTES { bytes } else { as_written(&bytes) })
}

/// Undoes what an editor or Git may do to text: a byte-order mark, other line ends, empty lines.
fn as_written(bytes: &[u8]) -> Vec<u8> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let lines = text.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    lines.flat_map(|line| line.iter().chain(b"\n")).copied().collect()
}

/// The rules in a file. An error completes a sentence that begins with the file's name.
pub fn parse(bytes: &[u8]) -> Result<Vec<Rule>, String> {
    let rest = bytes.strip_prefix(BEGINNING.as_bytes()).ok_or("is not a model of Laggard's")?;
    let version = rest.split(|byte| !byte.is_ascii_digit()).next().unwrap_or_default();
    if let Ok(later) = String::from_utf8_lossy(version).parse::<u32>()
        && later > VERSION
    {
        return Err(format!("has format version {later}, and needs a later release of Laggard"));
    }
    if bytes.len() > MAX_BYTES {
        return Err(format!("is larger than {} MiB", MAX_BYTES >> 20));
    }
    let (body, end) = bytes.split_at(bytes.len().saturating_sub("end 0123456789abcdef\n".len()));
    let is_whole = end == format!("end {:016x}\n", checksum(body)).as_bytes();
    let text = std::str::from_utf8(body).ok().filter(|_| is_whole);
    let text = text.ok_or("is damaged: it is cut short, or its checksum is wrong")?;
    let mut lines = Lines { rest: text, number: 1 };
    lines.rules().ok_or_else(|| format!("is damaged at line {}", lines.number))
}

struct Lines<'a> {
    rest: &'a str,
    /// Of the first line in `rest`.
    number: usize,
}

impl<'a> Lines<'a> {
    /// Takes the next line if it begins with `word` and `read` accepts the remainder.
    fn take<T>(&mut self, word: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let (line, rest) = self.rest.strip_prefix(word)?.split_once('\n')?;
        read(line).inspect(|_| (self.rest, self.number) = (rest, self.number + 1))
    }

    fn names(&mut self, word: &str, most: usize) -> Vec<String> {
        std::iter::from_fn(|| self.take(word, |name| Some(name.into()))).take(most).collect()
    }

    fn rules(&mut self) -> Option<Vec<Rule>> {
        self.take(BEGINNING, |version| version.parse().ok().filter(|it: &u32| *it == VERSION))?;
        let mut rules = Vec::new();
        while !self.rest.is_empty() && rules.len() < MAX_LOOPS {
            let signature = Signature {
                name: self.names("loop ", 1).pop()?,
                policies: self.names("policy ", MAX_POLICIES),
                features: self.names("feature ", MAX_FEATURES),
            };
            let mut trees = Vec::new();
            while trees.is_empty() || (self.rest.starts_with("tree") && trees.len() < MAX_TREES) {
                self.take("tree", |rest| rest.is_empty().then_some(()))?;
                trees.push(self.tree(&signature)?);
            }
            rules.push(Rule { signature, trees });
        }
        self.rest.is_empty().then_some(rules)
    }

    fn tree(&mut self, signature: &Signature) -> Option<Vec<Node>> {
        let index =
            |text: &str, of: &[String]| text.parse().ok().filter(|it| (*it as usize) < of.len());
        let split = |line: &str| {
            let (feature, threshold) = line.split_once(' ')?;
            let threshold = threshold.parse().ok().filter(|it: &f64| it.is_finite())?;
            Some(Node::Split { feature: index(feature, &signature.features)?, threshold, above: 0 })
        };
        // The splits whose upper sides are still to come, each with the depth of those.
        let (mut nodes, mut open, mut depth) = (Vec::new(), Vec::new(), 0);
        loop {
            if depth < MAX_DEPTH
                && let Some(split) = self.take("split ", split)
            {
                depth += 1;
                open.push((nodes.len(), depth));
                nodes.push(split);
                continue;
            }
            nodes.push(Node::Leaf(self.take("leaf ", |it| index(it, &signature.policies))?));
            let Some((parent, its_depth)) = open.pop() else { return Some(nodes) };
            let next = nodes.len() as u32;
            if let Node::Split { above, .. } = &mut nodes[parent] {
                (*above, depth) = (next, its_depth);
            }
        }
    }
}
