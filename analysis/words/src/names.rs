//! Shorter forms of a name from a program's source, such as `mesh::Grid<3>::relax grid.cpp:20 from main`.

use unicode_width::UnicodeWidthStr;

use crate::{printable, shorten};

const CUT: &str = "..";
const CALLER: &str = " from ";
/// A name is cut only if it is wider than this, and than its line.
const LONGEST: usize = crate::USUAL_WIDTH - 2;
/// A longer text is no name, and trying each form of it would take too long.
const LONGEST_NAME: usize = 4096;

/// A printable name that fits in `width` columns if it can. It gives up the arguments of templates, then
/// outer scopes, then the outer callers, and then the names of files. A function's own name stays, so the result may be wider.
pub fn abridge(name: &str, width: usize) -> String {
    let whole = printable(name);
    let mut name = whole.clone();
    for step in [without_template_arguments, without_a_scope, without_a_caller, without_a_file] {
        while name.width() > width
            && name.len() <= LONGEST_NAME
            && let Some(shorter) = step(&name).filter(|it| it.len() < name.len())
        {
            name = shorter;
        }
    }
    // One that takes a line of its own anyway may as well use it.
    let line = crate::width() - 2;
    match name.width() > width && width < line {
        true => abridge(&whole, line),
        false => shorten(&name, width.max(LONGEST)),
    }
}

fn without_template_arguments(name: &str) -> Option<String> {
    let (mut out, mut depth) = (String::new(), 0);
    for c in name.chars() {
        match c {
            '<' if depth == 0 && out.trim_end_matches('<').ends_with("operator") => out.push(c),
            '<' => depth += 1,
            '>' if depth == 1 => (out, depth) = (out + "<>", 0),
            '>' if depth > 1 => depth -= 1,
            _ if depth == 0 => out.push(c),
            _ => {}
        }
    }
    (depth == 0).then_some(out)
}

/// Drops the outermost of the word that has most. A lambda or an operator says nothing without what it is in.
fn without_a_scope(name: &str) -> Option<String> {
    let is_named =
        |part: &&str| !part.starts_with(['{', '$', '\'']) && !part.starts_with("operator");
    let scopes = |word: &&str| word.split("::").skip(1).filter(is_named).count();
    let word = name.split(' ').max_by_key(scopes).filter(|word| scopes(word) > 0)?;
    let (_, inner) = word.split_once("::")?;
    Some(name.replacen(word, &format!("{CUT}{inner}"), 1))
}

/// The first caller is what tells the calls through a wrapper apart.
fn without_a_caller(name: &str) -> Option<String> {
    let (inner, _) = name.rsplit_once(CALLER)?;
    inner.contains(CALLER).then(|| format!("{inner} {CUT}"))
}

/// The line stays, since it tells a function's loops apart.
fn without_a_file(name: &str) -> Option<String> {
    name.rsplit(' ').find_map(|word| {
        let (file, line) = word.rsplit_once(':')?;
        let is_place = file.contains('.') && file != CUT && line.parse::<u32>().is_ok();
        is_place.then(|| name.replacen(word, &format!("{CUT}:{line}"), 1))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_telling_parts_go_first() {
        let name = "mesh::Grid<std::array<int, 3>>::relax grid.cpp:20 (loop)";
        let forms = [60, 45, 36, 27, 21].map(|width| abridge(name, width));
        let expected = [
            name,
            "mesh::Grid<>::relax grid.cpp:20 (loop)",
            "..Grid<>::relax grid.cpp:20 (loop)",
            "..relax grid.cpp:20 (loop)",
            "..relax ..:20 (loop)",
        ];
        assert_eq!(forms, expected);
        assert_eq!(
            abridge("sum a.c:1 from solve b.c:2 from main c.c:3", 30),
            "sum a.c:1 from solve b.c:2 .."
        );
    }

    #[test]
    fn a_functions_own_name_is_never_cut() {
        let name = "CalcHourglassControlForElems lulesh.cc:1009";
        assert_eq!(abridge(name, 20), name);
        assert_eq!(abridge("app::solve::{{closure}}", 21), "..solve::{{closure}}");
        assert_eq!(abridge("app::Vec<int>::operator<<", 20), "..Vec<>::operator<<");
        assert_eq!(abridge(&"x".repeat(100_000), 20).len(), LONGEST);
    }
}
