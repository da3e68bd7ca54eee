//! Models of format version 1, which every release must read, and files that are not.

use laggard_policy::model::{checksum, load, parse, write};
use proptest::prelude::*;

const HEAD: &str =
    "laggard model 1\nloop a b\npolicy x\npolicy y\npolicy z\nfeature n\nfeature m\n";
const TREE: &str = "tree\nsplit 0 10.5\nsplit 1 -1.0\nleaf 2\nleaf 0\nleaf 1\n";

fn sealed(body: &str) -> String {
    format!("{body}end {:016x}\n", checksum(body.as_bytes()))
}

#[test]
fn a_file_of_version_1_gives_its_choices() {
    let file = format!("{HEAD}{TREE}end 2b543c686a16daa6\n");
    let rules = parse(file.as_bytes()).unwrap();
    let choices = [[10.5, -1.0], [3.0, 0.0], [11.0, -5.0]].map(|it| rules[0].choose(&it));
    assert_eq!((&*rules[0].signature.name, choices), ("a b", [2, 0, 1]));
    assert_eq!(write(&rules), file);
}

#[test]
fn any_cut_or_changed_byte_is_noticed() {
    let file = sealed(&format!("{HEAD}{TREE}")).into_bytes();
    for at in 0..file.len() {
        let mut changed = file.clone();
        changed[at] ^= 1;
        assert!(parse(&file[..at]).is_err() && parse(&changed).is_err(), "{at}");
    }
}

#[test]
fn an_impossible_tree_is_refused_with_its_line() {
    let deep = format!("tree\n{}leaf 0\n", "split 0 1\nleaf 0\n".repeat(33));
    for (trees, line) in [
        ("", 8),
        ("tree\nleaf 3\n", 9),
        ("tree\nsplit 2 1\nleaf 0\nleaf 0\n", 9),
        ("tree\nsplit 0 NaN\nleaf 0\nleaf 0\n", 9),
        ("tree\nsplit 0 1\nleaf 0\n", 11),
        ("tree\nleaf 0\nleaf 0\n", 10),
        (&deep, 73),
        (&"tree\nleaf 0\n".repeat(101), 208),
    ] {
        let outcome = parse(sealed(&format!("{HEAD}{trees}")).as_bytes());
        assert_eq!(outcome, Err(format!("is damaged at line {line}")));
    }
}

#[test]
fn a_later_version_and_other_files_are_named() {
    assert!(parse(b"laggard model 2\n\xff").unwrap_err().contains("format version 2"));
    assert!(parse(b"").unwrap_err().contains("not a model"));
    assert!(load("/dev/zero".as_ref()).unwrap_err().contains("not a regular file"));
    assert!(parse(HEAD.repeat(100_000).as_bytes()).unwrap_err().contains("larger than 4 MiB"));
}

proptest! {
    #[test]
    fn whatever_is_accepted_chooses_a_declared_policy(
        lines in prop::collection::vec(prop::sample::select(&[
            "leaf 0", "leaf 1", "leaf 2", "leaf 3", "split 0 1", "split 1 -1", "tree", "loop b",
        ][..]), 1..6),
        features in prop::array::uniform2(prop::num::f64::ANY),
    ) {
        let file = sealed(&format!("{HEAD}tree\n{}\n", lines.join("\n")));
        for rule in parse(file.as_bytes()).unwrap_or_default() {
            prop_assert!(rule.choose(&features) < 3);
        }
    }
}
