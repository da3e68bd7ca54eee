//! The committed header is the one that the code generates. `make header` rewrites it.

use std::path::Path;

use cbindgen::{Builder, Config, DocumentationStyle, Language};

#[test]
fn the_header_matches_the_code() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = Config {
        language: Language::C,
        header: Some(include_str!("../header/before.h").trim_end().into()),
        trailer: Some(include_str!("../header/after.h").trim_end().into()),
        no_includes: true,
        sys_includes: vec!["stddef.h".into(), "stdint.h".into()],
        cpp_compat: true,
        usize_is_size_t: true,
        documentation_style: DocumentationStyle::C,
        ..Config::default()
    };
    let bindings =
        Builder::new().with_config(config).with_src(root.join("src/api.rs")).generate().unwrap();
    let mut generated = Vec::new();
    bindings.write(&mut generated);

    let path = root.join("include/laggard.h");
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(
        std::fs::read(path).unwrap() == generated,
        "laggard.h is out of date; run `make header`"
    );
}
