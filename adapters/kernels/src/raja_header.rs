//! What `laggard/raja.hpp` calls. A string is null or terminated.

use std::ffi::{c_char, c_void};

use laggard_policy::Signature;
use laggard_record::Launch;

use crate::Reporter::Wrapper;
use crate::{bytes, raja, record};

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_raja_begin(
    plugin: *const c_void,
    context: *const c_void,
    name: *const c_char,
) {
    // SAFETY: the convention for strings.
    raja::begin(laggard_raja_begin as _, plugin, context, unsafe { bytes(name) });
}

#[unsafe(no_mangle)]
extern "C" fn laggard_raja_end(plugin: *const c_void, context: *const c_void) {
    raja::end(plugin, context);
}

/// All strings but the name are constants. `policy` is the signature of a template of it.
#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_forall_begin(
    name: *const c_char,
    function: *const c_char,
    file: *const c_char,
    line: u32,
    policy: *const c_char,
    iterations: u64,
) {
    // SAFETY: the convention for strings.
    let text = |text| String::from_utf8_lossy(unsafe { bytes(text) }).into_owned();
    let describe = || Launch {
        function: Some(text(function)).filter(|name| !name.is_empty()),
        file: Some(text(file)),
        line: Some(line),
        policy: Some(policy_in(&text(policy))),
        ..Launch::default()
    };
    record(|thread| {
        let key = [function as usize, file as usize, line as usize, policy as usize];
        let site = thread.site_of_source(key, describe);
        // SAFETY: as above.
        thread.begin_launch(Wrapper.launcher(), unsafe { bytes(name) }, site, iterations);
    });
}

#[unsafe(no_mangle)]
extern "C" fn laggard_forall_end() {
    record(|thread| thread.end_launch(Wrapper.launcher()));
}

/// Declares a loop that chooses by its iterations. `range` and the `count` `policies` are signatures.
#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_forall_declare(
    name: *const c_char,
    function: *const c_char,
    file: *const c_char,
    line: u32,
    range: *const c_char,
    policies: *const *const c_char,
    count: usize,
    code: usize,
) -> u32 {
    // SAFETY: the convention for strings.
    let text = |text| String::from_utf8_lossy(unsafe { bytes(text) }).into_owned();
    let type_in = |signature| Signature::text(policy_in(&text(signature)).as_bytes());
    let describe = || {
        let (mut name, file) = (text(name), text(file));
        if name.is_empty() {
            let file = file.rsplit('/').next().unwrap_or_default();
            name = format!("{} {file}:{line}", text(function)).trim_start().into();
        }
        // SAFETY: the header passes an array of that length.
        let policies = unsafe { std::slice::from_raw_parts(policies, count) };
        let signature = Signature {
            name: Signature::text(name.as_bytes()),
            policies: policies.iter().copied().map(type_in).collect(),
            features: vec!["iterations".into()],
        };
        (signature, type_in(range))
    };
    laggard_probe::contain(|| laggard_policy::declare(code as u64, describe)).unwrap_or(0)
}

/// The type in a `__PRETTY_FUNCTION__`, without RAJA's namespaces and alike from every compiler.
fn policy_in(signature: &str) -> String {
    let policy = signature.split_once("Policy = ").map_or(signature, |(_, policy)| policy);
    let words = policy.trim_end_matches(']').split_inclusive(['<', ' ', '>', ',']);
    let unqualified = |word: &str| match word.rsplit_once("::") {
        Some((_, last)) if word.starts_with("RAJA::") => last.to_owned(),
        _ => word.to_owned(),
    };
    let mut policy = words.map(unqualified).collect::<String>().replace(" >", ">");
    // The names that programs use for OpenMP's policies are aliases, which the compiler has expanded.
    let inner = policy.split_once(", Parallel, wrapper<").and_then(|(_, it)| it.strip_suffix(">>"));
    if let Some(inner) = inner.filter(|_| policy.starts_with("PolicyBaseT<openmp, forall,")) {
        policy = format!("omp_parallel_exec<{inner}>");
    }
    let policy = policy.replace("laggard::threads<", "threads<");
    let policy = policy.replace("omp_for_schedule_exec<Auto>", "omp_for_exec");
    policy.replace("omp_parallel_exec<omp_for_exec>", "omp_parallel_for_exec")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_reads_alike_from_gcc_and_clang() {
        for signature in [
            "const char* f() [with Policy = RAJA::policy::omp::exec<RAJA::Static<4>, app::Tag<1> >]",
            "const char *f() [Policy = RAJA::policy::omp::exec<RAJA::Static<4>, app::Tag<1>>]",
        ] {
            assert_eq!(policy_in(signature), "exec<Static<4>, app::Tag<1>>");
        }
    }
}
