//! The committed headers are the ones that the code generates. `make header` rewrites them.

use std::path::Path;

use cbindgen::{Builder, Config, DocumentationStyle, Language};

fn config(before: &str, after: &str) -> Config {
    Config {
        language: Language::C,
        header: Some(before.trim_end().into()),
        trailer: Some(after.trim_end().into()),
        no_includes: true,
        cpp_compat: true,
        usize_is_size_t: true,
        documentation_style: DocumentationStyle::C,
        ..Config::default()
    }
}

fn check(header: &str, sources: &[&str], config: Config) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let add = |builder: Builder, source: &&str| builder.with_src(root.join(source));
    let bindings = sources.iter().fold(Builder::new().with_config(config), add).generate().unwrap();
    let mut generated = Vec::new();
    bindings.write(&mut generated);

    let path = root.join("include").join(header);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(
        std::fs::read(path).unwrap() == generated,
        "{header} is out of date; run `make header`"
    );
}

#[test]
fn the_header_matches_the_code() {
    let mut config = config(include_str!("../header/before.h"), include_str!("../header/after.h"));
    config.sys_includes = vec!["stddef.h".into(), "stdint.h".into()];
    config.export.rename = [("Choice".into(), "laggard_choice".into())].into();
    let choice = "../../runtime/policy/src/tuner.rs";
    check(
        "laggard.h",
        &["src/api.rs", "src/adapter.rs", "src/policy.rs", "src/long_runs.rs", choice],
        config,
    );
}

#[test]
fn the_tools_header_matches_the_code() {
    let mut config =
        config(include_str!("../header/tool-before.h"), include_str!("../header/tool-after.h"));
    config.export.include = vec!["Host".into()];
    let names = [
        ("Subscriber", "laggard_subscriber"),
        ("Host", "laggard_host"),
        ("ArrowSchema", "struct ArrowSchema"),
        ("ArrowArray", "struct ArrowArray"),
    ];
    config.export.rename = names.map(|(from, to)| (from.into(), to.into())).into();
    check(
        "laggard/tool.h",
        &["src/tool.rs", "../../runtime/collector/src/services/tools/abi.rs"],
        config,
    );
}
