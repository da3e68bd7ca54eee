//! Words that are secrets, by their own name or by the option before them.

use crate::MASK;
use crate::names::{is_name_byte, is_secret};
use crate::words::Word;

/// A short option that takes a password in some programs. Elsewhere `-p` is a port or a count.
struct Short {
    programs: &'static [&'static str],
    option: &'static str,
    /// Whether the password may be the next word.
    is_apart: bool,
}

const SHORT: [Short; 6] = [
    Short {
        programs: &["mysql", "mysqldump", "mysqladmin", "mariadb", "7z", "unrar"],
        option: "-p",
        is_apart: false,
    },
    Short {
        programs: &["sshpass", "login", "mongo", "mongosh", "mongodump", "cqlsh"],
        option: "-p",
        is_apart: true,
    },
    Short { programs: &["zip", "unzip", "ipmitool", "sqlcmd"], option: "-P", is_apart: true },
    Short { programs: &["redis-cli"], option: "-a", is_apart: true },
    Short { programs: &["ldapsearch", "ldapmodify"], option: "-w", is_apart: true },
    Short { programs: &["openssl"], option: "-k", is_apart: true },
];

/// Options that take a name and then its value, as in `mpiexec -genv TOKEN x`.
const SETTERS: [&str; 6] = ["-genv", "-env", "--env", "--setenv", "--set", "-var"];

/// The new text of each word that is, or ends in, a secret.
pub(crate) fn mask(words: &[Word]) -> Vec<Option<String>> {
    let (mut previous, mut short, mut is_curl) = ("", None::<&Short>, false);
    let (mut masked, mut is_set) = (Vec::new(), false);
    for Word { text, .. } in words {
        let by_program = short.and_then(|short| short.secret_start(previous, text));
        let start = by_program
            .or_else(|| after_option(previous, text, is_curl))
            .or_else(|| is_set.then(|| in_value(previous, text, false))?)
            .or_else(|| after_name(text, is_curl).filter(|_| !is_script(previous, text)));
        masked.push(start.map(|start| format!("{}{MASK}", &text[..start])));
        let program = text.rsplit(['/', ';', '&', '|', '(']).next().unwrap_or_default();
        // A later `-p` belongs to another program, as in `sshpass -p WORD ssh -p 22`.
        if by_program.is_some() || matches!(text.as_str(), "&&" | "||" | "|") {
            short = None;
        }
        short = SHORT.iter().find(|it| it.programs.contains(&program)).or(short);
        is_curl |= program == "curl";
        is_set = SETTERS.contains(&previous);
        previous = text;
    }
    masked
}

impl Short {
    fn secret_start(&self, previous: &str, word: &str) -> Option<usize> {
        match word.strip_prefix(self.option) {
            _ if self.is_apart && previous == self.option => Some(0),
            Some(rest) if !rest.is_empty() && !rest.starts_with("ass") => Some(self.option.len()),
            _ => None,
        }
    }
}

/// `--password WORD`.
fn after_option(option: &str, word: &str, is_curl: bool) -> Option<usize> {
    let is_option = word.starts_with("--") || (word.starts_with('-') && word.len() <= 3);
    (option.starts_with('-') && !is_option).then(|| in_value(option, word, is_curl))?
}

/// `--password=WORD` and `PASSWORD=WORD`.
fn after_name(word: &str, is_curl: bool) -> Option<usize> {
    let (name, value) = word.split_once('=')?;
    Some(name.len() + 1 + in_value(name, value, is_curl)?)
}

fn in_value(name: &str, value: &str, is_curl: bool) -> Option<usize> {
    match name {
        "-u" | "--user" | "--proxy-user" if is_curl => Some(value.find(':')? + 1),
        _ => (name.bytes().all(is_name_byte) && is_secret(name, value)).then_some(0),
    }
}

/// `sh -c 'TOKEN=x ./app'` has more than a variable's value.
fn is_script(option: &str, word: &str) -> bool {
    let takes_script = option == "--wrap"
        || (option.starts_with('-') && option.ends_with('c') && option.len() <= 4);
    takes_script && word.contains(char::is_whitespace)
}
