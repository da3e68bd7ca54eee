//! Secrets in running text: fields, headers, URLs, and tokens that are known by their looks.

use std::ops::Range;

use crate::names::{is_name_byte, is_secret};
use crate::words::quoted_len;

/// How the tokens of well-known services begin.
const PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "hf_",
    "sk-",
    "sk_live_",
    "rk_live_",
    "xoxa-",
    "xoxb-",
    "xoxp-",
    "xoxs-",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "eyJ",
    "pypi-",
    "npm_",
    "hvs.",
    "wandb_v1_",
];
/// Such a token has this many letters and digits in a row, which `hf_energy_threshold` has not.
const RANDOM_RUN: usize = 16;
/// What comes before the credentials in an `Authorization` header.
const SCHEMES: [&str; 5] = ["bearer", "basic", "token", "digest", "negotiate"];
/// The most that is searched for the end of a URL's credentials or of a quoted value.
const LONGEST: usize = 1 << 14;

/// The secrets in `line`, in order. None is looked for from a place that `is_apart`.
pub(crate) fn secrets(line: &str, is_apart: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(gap) = line.as_bytes()[at..].iter().position(|&byte| is_name_byte(byte)) {
        let start = at + gap;
        at = start + line[start..].bytes().take_while(|&byte| is_name_byte(byte)).count();
        if is_apart(start) {
            continue;
        }
        let (name, is_in_query) = (&line[start..at], line[..start].ends_with(['?', '&']));
        let end = (0..=line.len().min(at + LONGEST)).rfind(|&end| line.is_char_boundary(end));
        let rest = &line[at..end.unwrap_or(at)];
        let after = || {
            let range = (private_key(name, rest).or_else(|| credentials(name, rest)))
                .or_else(|| bearer(name, rest))
                .or_else(|| data_source(rest))
                .or_else(|| field(name, rest, is_in_query))?;
            Some(at + range.start..at + range.end)
        };
        if let Some(range) = is_token(name).then_some(start..at).or_else(after) {
            at = range.end;
            found.extend((!range.is_empty()).then_some(range));
        }
    }
    found
}

fn is_token(word: &str) -> bool {
    let is_random = |run: &str| {
        run.len() >= RANDOM_RUN
            && run.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
    };
    let rest = PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix));
    rest.is_some_and(|rest| rest.split(['-', '_', '.']).any(is_random))
}

/// What follows `-----BEGIN RSA PRIVATE KEY-----`.
fn private_key(name: &str, rest: &str) -> Option<Range<usize>> {
    let (kind, key) = (name == "-----BEGIN").then(|| rest.split_once("-----"))??;
    let start = rest.len() - key.len();
    kind.contains("PRIVATE").then(|| start..start + key.find("-----END").unwrap_or(key.len()))
}

fn unquoted_len(text: &str, ends: &str) -> usize {
    text.find(|c: char| c.is_whitespace() || ends.contains(c)).unwrap_or(text.len())
}

/// The password of `scheme://user:password@host`, or the token of `https://token@host`.
fn credentials(scheme: &str, rest: &str) -> Option<Range<usize>> {
    let url = rest.strip_prefix("://")?;
    let url = &url[..unquoted_len(url, "\"")];
    // A password may have an `@` or a `/` that nobody escaped.
    let first = url.find('@')?;
    let end = url[..first + unquoted_len(&url[first..], "/?,")].rfind('@')?;
    let is_port =
        |text: &str| text.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    let start = match url[..end].split_once(':') {
        Some((user, password)) if !user.contains('/') && !is_port(password) => user.len() + 1,
        None if scheme.ends_with("http") || scheme.ends_with("https") => {
            (!url[..end].contains('/')).then_some(0)?
        }
        _ => return None,
    };
    Some(3 + start..3 + end)
}

/// The password of `user:password@tcp(host)`.
fn data_source(rest: &str) -> Option<Range<usize>> {
    let after = rest.strip_prefix(':')?;
    Some(1..1 + after[..unquoted_len(after, "")].find("@tcp(")?)
}

fn bearer(name: &str, rest: &str) -> Option<Range<usize>> {
    let token = rest.strip_prefix(' ').filter(|_| name == "Bearer")?;
    Some(1..1 + unquoted_len(token, "\"'\\"))
}

/// The value of `name=value`, `name: value`, `"name": "value"` or `"--name", "value"`.
fn field(name: &str, rest: &str, is_in_query: bool) -> Option<Range<usize>> {
    let sign = rest.trim_start_matches(['"', '\'', '\\']).trim_start_matches(' ');
    let is_listed = name.starts_with("--") && rest.starts_with(['"', '\'']);
    let after = sign
        .strip_prefix(|c| c == ':' || c == '=' || (c == ',' && is_listed))
        .filter(|it| !it.starts_with("//") && !it.starts_with(':'))?;
    // `PASSWORD= ./app` sets it to nothing.
    let mut value = if rest.starts_with('=') { after } else { after.trim_start_matches(' ') };
    let len = if let Some(inner) = value.strip_prefix("\\\"") {
        value = inner;
        inner.find("\\\"").unwrap_or(inner.len())
    } else if let Some(quote) = value.chars().next().filter(|c| matches!(c, '"' | '\'')) {
        value = &value[1..];
        quoted_len(value, quote).unwrap_or(value.len())
    } else if name.eq_ignore_ascii_case("cookie") {
        value.find(['"', '\'', '\n']).unwrap_or(value.len())
    } else {
        let scheme = value
            .split_once(' ')
            .filter(|(word, _)| SCHEMES.iter().any(|it| it.eq_ignore_ascii_case(word)));
        value = scheme.map_or(value, |(_, credentials)| credentials);
        // An object's own fields are judged by their own names.
        value.starts_with(|c| c != '{').then_some(())?;
        unquoted_len(value, if is_in_query { "&#\"'" } else { ",;}\"'" })
    };
    let is_signature =
        is_in_query && (name == "sig" || name.to_ascii_lowercase().ends_with("signature"));
    let start = rest.len() - value.len();
    (is_signature || is_secret(name, &value[..len])).then_some(start..start + len)
}
