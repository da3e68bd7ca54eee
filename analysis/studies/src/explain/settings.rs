//! What a run was told to do: its variables, arguments, build and attributes.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{ATTRIBUTES, MODULES, SETTINGS};

use super::facts::{Facts, Group, Key, Member, Unit, Value};

/// Of arguments, and of attributes.
const MOST: usize = 64;

/// `first` is the process that speaks for the run.
pub fn add(facts: &mut Facts, run: &Run, first: &Member) -> Result<()> {
    let mut put = |name: String, text: &str| {
        let number = text.trim().parse().ok().filter(|it: &f64| it.is_finite());
        let key = Key { group: Group::Settings, name, unit: Unit::Setting, accrues: false };
        facts.values.insert(key, number.map_or_else(|| Value::Text(text.into()), Value::Number));
    };
    for row in run.read(&SETTINGS, first.process)? {
        put(row.name, &row.value);
    }
    let words = words(&first.row.command);
    if let [program, rest @ ..] = &words[..] {
        let program = program.rsplit('/').next().unwrap_or_default();
        put("program".into(), program);
        arguments(rest).into_iter().take(MOST).for_each(|(name, value)| put(name, value));
        let modules = run.read(&MODULES, first.process)?;
        let own = modules.iter().find(|it| it.path.rsplit('/').next() == Some(program));
        if let Some(id) = own.and_then(|it| it.build_id.as_ref()) {
            put("build id".into(), &format!("#{}", id.get(..8).unwrap_or(id)));
        }
    }
    // The first value, since the last of a counter or a timer would only restate the run's length.
    let mut keys = std::collections::HashSet::new();
    for row in run.rows(&ATTRIBUTES, first.process)?.take(100_000) {
        let it = row?.row;
        if keys.len() < MOST && keys.insert(it.key.clone()) {
            let number = it.int_value.map(|it| it as f64).or(it.double_value);
            let text =
                it.string_value.as_deref().map(String::from).or(number.map(|it| it.to_string()));
            put(format!("attribute {}", it.key), &text.unwrap_or_default());
        }
    }
    Ok(())
}

/// Undoes the quoting of a stored command line.
fn words(command: &str) -> Vec<String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = command.chars();
    while let Some(c) = characters.next() {
        match c {
            '\'' => is_quoted = !is_quoted,
            '\\' if !is_quoted => word.extend(characters.next()),
            ' ' if !is_quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words
}

/// Options go by their names, wherever they stand, and other words by their order. A name that comes
/// again is numbered.
fn arguments(words: &[String]) -> Vec<(String, &str)> {
    let is_option =
        |word: &str| word.len() > 1 && word.starts_with('-') && word.parse::<f64>().is_err();
    let (mut found, mut words, mut place) =
        (Vec::new(), words.iter().map(String::as_str).peekable(), 0);
    let mut counts = std::collections::HashMap::<String, usize>::new();
    while let Some(word) = words.next() {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name.into(), value),
            None if is_option(word) => (
                word.into(),
                words.next_if(|it| !is_option(it) && !it.contains('=')).unwrap_or("given"),
            ),
            None => {
                place += 1;
                (place.to_string(), word)
            }
        };
        let count = counts.entry(name.clone()).and_modify(|it| *it += 1).or_insert(1);
        let again = if *count > 1 { format!(" #{count}") } else { String::new() };
        found.push((format!("argument {name}{again}"), value));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_named_in_their_usual_forms() {
        let words = words(r"in.dat --size=3 -q -t -1.5 'it'\''s so' steps=7");
        let found: Vec<_> =
            arguments(&words).iter().map(|(a, b)| format!("{}:{b}", &a[9..])).collect();
        assert_eq!(found, ["1:in.dat", "--size:3", "-q:given", "-t:-1.5", "2:it's so", "steps:7"]);
    }

    #[test]
    fn an_option_that_comes_again_keeps_each_value() {
        let words = words("--set=a=1 --set=b=2");
        let both = [("argument --set".into(), "a=1"), ("argument --set #2".into(), "b=2")];
        assert_eq!(arguments(&words), both);
    }
}
