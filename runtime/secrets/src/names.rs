//! Whether an option's, a variable's or a field's name says that its value is a secret.

/// A part of a name that ends in one of these marks a secret, as in `PGPASSWORD`.
const SURE: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "sshpass",
    "secret",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "authkey",
    "authorization",
    "cookie",
];
/// A name that ends in one of these is about a secret, as `--password-file` is.
const ABOUT: &[&str] = &[
    "file", "path", "dir", "env", "stdin", "fd", "name", "id", "length", "len", "size", "bits",
    "count", "type", "prompt",
];
/// One that begins with one of these is a switch.
const SWITCHES: &[&str] = &["no", "ask", "prompt", "use", "skip", "enable", "disable"];
/// Last parts that have harmless meanings too.
const LIKELY: &[&str] = &[
    "key",
    "pass",
    "pw",
    "pwd",
    "auth",
    "credential",
    "credentials",
    "creds",
    "passin",
    "passout",
];
/// What gives them those meanings, as in `--sort-key`, `--eos-token` and `--low-pass`.
const HARMLESS: &[&str] = &[
    "max",
    "min",
    "num",
    "n",
    "per",
    "first",
    "second",
    "last",
    "next",
    "start",
    "end",
    "stop",
    "eos",
    "bos",
    "pad",
    "unk",
    "sep",
    "cls",
    "mask",
    "sort",
    "primary",
    "foreign",
    "partition",
    "group",
    "join",
    "index",
    "cache",
    "row",
    "column",
    "label",
    "input",
    "output",
    "data",
    "text",
    "metric",
    "public",
    "low",
    "high",
    "band",
    "single",
    "multi",
    "one",
    "two",
    "forward",
    "backward",
    "render",
];

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

/// The words of `--db-password2` or `apiKey`, in lower case.
fn parts(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub(crate) fn is_secret(name: &str, value: &str) -> bool {
    let parts = parts(name);
    let is_among = |part: &String, words: &[&str]| words.contains(&part.as_str());
    let Some((last, others)) = parts.split_last() else { return false };
    if value.is_empty() || is_among(last, ABOUT) || is_among(&parts[0], SWITCHES) {
        return false;
    }
    if parts.iter().any(|part| SURE.iter().any(|word| part.ends_with(word))) {
        return true;
    }
    let is_harmless = others.last().is_some_and(|part| is_among(part, HARMLESS));
    (last.ends_with("token") || is_among(last, LIKELY)) && !is_harmless && !is_ordinary(value)
}

/// A short number, a switch or a file's path.
fn is_ordinary(value: &str) -> bool {
    let is_number = value.len() <= 5 && value.parse::<f64>().is_ok();
    let is_switch = ["true", "false", "on", "off", "yes", "no", "none"]
        .iter()
        .any(|it| it.eq_ignore_ascii_case(value));
    let is_file = [".pem", ".key", ".json", ".txt", ".yaml"].iter().any(|it| value.ends_with(it));
    // Base64 may begin with a slash too, but then has many capitals.
    let is_path = ["/", "./", "../", "~/"].iter().any(|it| value.starts_with(it))
        && value.bytes().filter(u8::is_ascii_uppercase).count() * 6 < value.len();
    is_number || is_switch || is_file || is_path
}
