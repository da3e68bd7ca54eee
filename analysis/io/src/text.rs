//! Text files as people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

const MOST_BYTES: u64 = 2 << 30;

/// A file's text, without its byte-order mark, and with a newline after every line.
pub fn read(path: &Path) -> Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let too_long = "it is over the limit of 2 GiB";
    ensure!(file.metadata()?.len() <= MOST_BYTES, too_long);
    file.by_ref().take(4096).read_to_end(&mut bytes)?;
    let is_binary = encoding_rs::UTF_8.decode(&bytes).0.contains('\0');
    ensure!(!is_binary, "it is not text; save it as CSV, in UTF-8");
    file.take(MOST_BYTES).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, too_long);
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    Ok(match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n") + "\n",
        false => [&text, "\n"].concat(),
    })
}

/// The start of a value, for a message.
pub(crate) fn quoted(value: &str) -> String {
    format!("{:?}", laggard_secrets::mask(value).chars().take(60).collect::<String>())
}
