//! Gathers the scripts of `laggard report --html`: our modules, and plotly.js from its crate.

use std::error::Error;
use std::fmt::Write as _;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;

fn main() -> Result<(), Box<dyn Error>> {
    let out = env::var("OUT_DIR")?;
    // The crate gives two script elements. The second is MathJax, which would read names as TeX.
    let scripts = plotly::Plot::offline_js_sources();
    let (_, rest) = scripts.split_once('>').ok_or("plotly gave no script")?;
    let (bundle, _) = rest.split_once("</script>").ok_or("plotly's script has no end")?;
    if !bundle.lines().take(3).any(|line| line.contains("plotly.js v")) {
        return Err("plotly's first script is not plotly.js".into());
    }
    let (notice, _) = bundle.split_once("*/").ok_or("plotly.js has no notice")?;
    fs::write(Path::new(&out).join("plotly.txt"), notice.trim_start_matches('/'))?;
    let mut packed =
        GzEncoder::new(File::create(Path::new(&out).join("plotly.js.gz"))?, Compression::default());
    packed.write_all(bundle.as_bytes())?;
    packed.finish()?;

    let mut names = Vec::new();
    for entry in fs::read_dir("page/src")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        names.extend(name.strip_suffix(".js").map(str::to_owned));
    }
    names.sort();
    let mut list = String::from("&[");
    for name in names {
        let path = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/page/src/{name}.js\")");
        write!(list, "(\"{name}\", include_str!({path})),")?;
    }
    fs::write(Path::new(&out).join("modules.rs"), list + "]")?;
    println!("cargo::rerun-if-changed=page/src");
    Ok(())
}
