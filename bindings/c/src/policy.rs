//! The functions of `laggard.h` by which a loop chooses its policy. Their comments are copied there.
#![allow(clippy::missing_safety_doc, reason = "the header is the contract")]

use std::ffi::c_char;

use laggard_policy::{Choice, MAX_POLICIES, Signature};
use laggard_probe::contain;

use crate::api::bytes;

/// A list that is too long is cut where it is still too long.
///
/// # Safety
/// `list` is null, or holds terminated strings up to a null.
unsafe fn names(list: *const *const c_char) -> Vec<String> {
    let most = if list.is_null() { 0 } else { MAX_POLICIES + 1 };
    // SAFETY: the caller's promise; nothing is read after the null.
    unsafe {
        let entries = (0..most).map(|at| *list.add(at)).take_while(|entry| !entry.is_null());
        entries.map(|entry| Signature::text(bytes(entry))).collect()
    }
}

/// Declares a loop that can run in several ways, and returns its id; do so once and keep that.
/// `policies` and `features` are lists of names that end with NULL, and the first policy is the
/// default. `loop_type` says what it iterates over, as in "range". `code` is a function that runs
/// it, which is only decoded, or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_policy_declare(
    name: *const c_char,
    loop_type: *const c_char,
    policies: *const *const c_char,
    features: *const *const c_char,
    code: Option<unsafe extern "C" fn()>,
) -> u32 {
    // SAFETY: the crate's convention for strings, and the contract above.
    let describe = || unsafe {
        let (policies, features) = (names(policies), names(features));
        let name = Signature::text(bytes(name));
        (Signature { name, policies, features }, Signature::text(bytes(loop_type)))
    };
    let code = code.map_or(0, |code| code as usize as u64);
    contain(|| laggard_policy::declare(code, describe)).unwrap_or(0)
}

/// Asks which policy to run a loop with now, given a value for each of its features. Under
/// LAGGARD_EXPLORE that is each in turn, under LAGGARD_MODEL the predicted one, and otherwise 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_policy_begin(loop_id: u32, features: *const f64) -> Choice {
    let values = |count| match count {
        0 => Some(&[][..]),
        _ if features.is_null() => None,
        // SAFETY: the contract above.
        _ => Some(unsafe { std::slice::from_raw_parts(features, count) }),
    };
    contain(|| laggard_policy::begin(loop_id, values)).unwrap_or_default()
}

/// Says that the loop has run as was chosen. An execution that is never ended is not counted.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_policy_end(choice: Choice) {
    laggard_policy::end(choice);
}
