//! The TOML file that describes a machine's storage tiers.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use laggard_checkpoint::{MOST_LEVELS, Scheme, Storage, Tier};
use laggard_words::shorten;
use toml::de::{DeTable, DeValue};

use super::failures::Failures;
use super::units;

const MOST_BYTES: u64 = 64 << 10;

/// A table's keys, and how to name it in a message.
struct Fields<'a> {
    table: &'a DeTable<'a>,
    lead: String,
}

impl<'a> Fields<'a> {
    fn new(table: &'a DeTable<'a>, lead: String, known: &[&str]) -> Result<Self> {
        if let Some(key) = table.keys().find(|key| !known.contains(&&**key.get_ref())) {
            bail!("{lead}{} is not one of {}", shorten(key.get_ref(), 40), known.join(", "));
        }
        Ok(Self { table, lead })
    }

    /// A number or a string.
    fn get<T>(&self, key: &str, read: impl FnOnce(&str, &str) -> Result<T>) -> Result<Option<T>> {
        let field = format!("{}{key}", self.lead);
        let text = match self.table.get(key).map(|value| value.get_ref()) {
            None => return Ok(None),
            Some(DeValue::String(text)) => text.to_string(),
            Some(DeValue::Integer(number)) => number.to_string(),
            Some(DeValue::Float(number)) => number.to_string(),
            Some(_) => bail!("{field} must be a number or a string"),
        };
        read(&field, &text).map(Some)
    }

    fn need<T>(&self, key: &str, read: impl FnOnce(&str, &str) -> Result<T>) -> Result<T> {
        self.get(key, read)?.with_context(|| format!("{}{key} is missing", self.lead))
    }

    fn list(&self, key: &str, known: &[&str]) -> Result<Vec<Self>> {
        let wrong = || anyhow!("{key} must be given 1 to {MOST_LEVELS} times, as [[{key}]]");
        let items = self.table.get(key).and_then(|it| it.get_ref().as_array());
        let items = items.filter(|it| (1..=MOST_LEVELS).contains(&it.len())).ok_or_else(wrong)?;
        let tables = items.iter().map(|it| it.get_ref().as_table().ok_or_else(wrong));
        tables
            .zip(1..)
            .map(|(it, number)| Self::new(it?, format!("{key} {number}: "), known))
            .collect()
    }
}

fn count(field: &str, text: &str) -> Result<f64> {
    let wrong = || format!("{field} must be a whole number, and is \"{}\"", shorten(text, 40));
    text.trim().parse().ok().with_context(wrong)
}

fn word(_: &str, text: &str) -> Result<String> {
    Ok(text.trim().to_lowercase())
}

/// The machine, with no rates yet, and the failures that each level was given.
pub fn read(path: &Path, nodes: Option<f64>) -> Result<(Storage, Vec<Option<Failures>>)> {
    let read = || {
        ensure!(path.metadata()?.len() <= MOST_BYTES, "it is over the limit of 64 KiB");
        parse(&laggard_io::text::read(path)?, nodes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn parse(text: &str, nodes: Option<f64>) -> Result<(Storage, Vec<Option<Failures>>)> {
    let table = DeTable::parse(text).map_err(|error| {
        let before = text.as_bytes().iter().take(error.span().map_or(0, |span| span.start));
        let number = before.filter(|&&byte| byte == b'\n').count();
        let line = shorten(text.lines().nth(number).unwrap_or_default().trim(), 40);
        anyhow!("line {}, `{line}`: {}", number + 1, error.message())
    })?;
    let top = Fields::new(
        table.get_ref(),
        String::new(),
        &["nodes", "size", "cluster", "tier", "level"],
    )?;
    let (mut names, mut tiers) = (Vec::new(), Vec::new());
    for it in top.list("tier", &["name", "shared_by", "write", "read"])? {
        let name = it.need("name", word)?;
        ensure!(!names.contains(&name), "{}name is that of an earlier tier", it.lead);
        names.push(name);
        let all_or_count = |field: &str, text: &str| match &*word(field, text)? {
            "all" => Ok(None),
            _ => count(field, text).map(Some),
        };
        let (shared_by, write) =
            (it.need("shared_by", all_or_count)?, it.need("write", units::bandwidth)?);
        tiers.push(Tier {
            shared_by,
            write,
            read: it.get("read", units::bandwidth)?.unwrap_or(write),
        });
    }
    let (mut schemes, mut failures) = (Vec::new(), Vec::new());
    let keys = ["node_rate", "node_mtbf", "share", "tier", "encoding", "overhead"];
    for it in top.list("level", &keys)? {
        let mut given = Vec::new();
        for key in &keys[..3] {
            let read = |field: &str, text: &str| {
                Failures::parse(&key.replace('_', "-"), field, text).transpose()
            };
            given.extend(it.get(key, read)?.flatten());
        }
        ensure!(given.len() < 2, "{}give only one of node_rate, node_mtbf and share", it.lead);
        failures.push(given.pop());
        let tier = it.need("tier", word)?;
        let unknown = || {
            let (tier, names) = (shorten(&tier, 40), shorten(&names.join(", "), 80));
            format!("{}tier is \"{tier}\", but the tiers are {names}", it.lead)
        };
        schemes.push(Scheme {
            tier: names.iter().position(|name| *name == tier).with_context(unknown)?,
            node_rate: 0.0,
            encoding: it.get("encoding", units::bandwidth)?,
            overhead: it.get("overhead", units::time)?,
        });
    }
    let nodes = nodes.map_or_else(|| top.need("nodes", count), Ok)?;
    let (size, cluster) = (top.need("size", units::size)?, top.get("cluster", count)?);
    Ok((Storage { nodes, size, cluster, tiers, schemes }, failures))
}
