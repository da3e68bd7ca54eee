//! Rows as text.

use laggard_steps::{EventKind, Row};

pub const HEADER: &str = "rank,function,kind,messages,enter,exit,phase,step,lateness,\
    diff_lateness,compute_lateness,compute_diff_lateness,global_lateness,global_diff_lateness\n";

#[inline(always)]
fn number(out: &mut Vec<u8>, value: u64) {
    match value {
        0..10 => out.extend_from_slice(&[b'0' + value as u8, b',']),
        _ => {
            out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
            out.push(b',');
        }
    }
}

/// `function` is a [`csv_field`](laggard_words::csv_field).
pub fn write_row(out: &mut Vec<u8>, row: &Row, function: &str) {
    number(out, row.rank.into());
    out.extend_from_slice(function.as_bytes());
    out.extend_from_slice(match row.kind {
        EventKind::Send => b",send,",
        EventKind::Receive => b",recv,",
        EventKind::Collective => b",collective,",
    });
    number(out, row.messages.into());
    for time in [row.enter, row.exit] {
        out.extend((time < 0).then_some(b'-'));
        number(out, time.unsigned_abs());
    }
    for value in [
        row.phase,
        row.step,
        row.lateness,
        row.diff_lateness,
        row.compute_lateness,
        row.compute_diff_lateness,
        row.global_lateness,
        row.global_diff_lateness,
    ] {
        number(out, value);
    }
    out.pop();
    out.push(b'\n');
}
