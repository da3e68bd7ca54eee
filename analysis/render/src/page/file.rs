//! The file: markup, styles, modules, and the data and plotly.js as gzip in base 64. Text from the
//! run is only ever inside the data, so nothing that it holds can end an element.

use std::io::{self, BufWriter};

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
const PLOTLY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plotly.js.gz"));
const PLOTLY_NOTICE: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.txt"));
/// Each module's name and source.
const MODULES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

fn packed(data: &impl Serialize) -> Result<String> {
    let mut out = BufWriter::new(GzEncoder::new(Vec::new(), Compression::new(4)));
    serde_json::to_writer(&mut out, data)?;
    Ok(STANDARD.encode(out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?))
}

pub fn html(data: &impl Serialize) -> Result<String> {
    // An import map of `data:` addresses lets the modules import one another with no bundler.
    let address = |source| format!("data:text/javascript;base64,{}", STANDARD.encode(source));
    let imports: serde_json::Map<_, _> = (MODULES.iter())
        .map(|(name, source)| (format!("page/{name}.js"), address(source).into()))
        .collect();
    Ok(MARKUP
        .replace("@STYLE@", STYLE)
        .replace("@NOTICE@", PLOTLY_NOTICE)
        .replace("@IMPORTS@", &serde_json::json!({ "imports": imports }).to_string())
        .replace("@PLOTLY@", &STANDARD.encode(PLOTLY))
        .replace("@DATA@", &packed(data)?))
}
