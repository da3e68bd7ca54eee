//! The file: markup, styles, modules, and the data and plotly.js as gzip in base 64. Text from the
//! run is only ever inside the data, so nothing that it holds can end an element.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

const MARKUP: &str = include_str!("../../page/index.html");
/// How every page begins.
pub const BEGINNING: &str = "<!doctype html>\n<!-- A report by Laggard. -->";
const STYLE: &str = include_str!("../../page/style.css");
const PLOTLY: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.js"));
/// Each module's name and source.
const MODULES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

fn packed(write: impl FnOnce(&mut BufWriter<GzEncoder<Vec<u8>>>) -> Result<()>) -> Result<String> {
    let mut out = BufWriter::new(GzEncoder::new(Vec::new(), Compression::new(4)));
    write(&mut out)?;
    Ok(STANDARD.encode(out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?))
}

pub fn html(data: &impl Serialize) -> Result<String> {
    // An import map of `data:` addresses lets the modules import one another with no bundler.
    let address = |source| format!("data:text/javascript;base64,{}", STANDARD.encode(source));
    let imports: serde_json::Map<_, _> = (MODULES.iter())
        .map(|(name, source)| (format!("page/{name}.js"), address(source).into()))
        .collect();
    let notice = PLOTLY.split_once("*/").map_or("", |(notice, _)| notice.trim_start_matches('/'));
    Ok(MARKUP
        .replace("@STYLE@", STYLE)
        .replace("@NOTICE@", notice)
        .replace("@IMPORTS@", &serde_json::json!({ "imports": imports }).to_string())
        .replace("@PLOTLY@", &packed(|out| Ok(out.write_all(PLOTLY.as_bytes())?))?)
        .replace("@DATA@", &packed(|out| Ok(serde_json::to_writer(out, data)?))?))
}
