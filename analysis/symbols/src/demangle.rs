//! From a symbol to the name that the programmer wrote.

use cpp_demangle::{DemangleOptions, Symbol};

/// Whether a compiler made this function from the body of a parallel construct.
pub(crate) fn is_outlined(symbol: &str) -> bool {
    is_outlined_by_gcc(symbol) || symbol.contains("omp_outlined")
}

pub(crate) fn is_outlined_by_gcc(symbol: &str) -> bool {
    symbol.contains("._omp_fn.")
}

/// The function's name without parameters, or the suffixes of clones and outlined bodies. `None`
/// for the bodies that older Clang names after nothing.
pub(crate) fn function_name(symbol: &str) -> Option<String> {
    if let Some(name) = rust_name(symbol) {
        return Some(name);
    }
    let stem = symbol.split('.').next().filter(|stem| !stem.is_empty())?;
    if let Some((module, name)) = stem.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_"))
    {
        return Some(format!("{module}::{name}"));
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    let cpp = || Symbol::new(stem).ok()?.demangle_with_options(&options).ok();
    let name = stem.starts_with("_Z").then(cpp).flatten();
    Some(name.unwrap_or_else(|| stem.to_owned()))
}

/// Rust's older symbols are valid C++ too, and are told by the hash at their end.
fn rust_name(symbol: &str) -> Option<String> {
    let name = rustc_demangle::try_demangle(symbol).ok().filter(|_| symbol.starts_with('_'))?;
    let short = format!("{name:#}");
    (symbol.starts_with("_R") || short != name.to_string()).then_some(short)
}

/// The type that `typeid(...).name()` spells so.
pub fn type_name(mangled: &str) -> Option<String> {
    Symbol::new(mangled).ok()?.demangle().ok()
}

/// A variable's name. GCC calls a function's static variable `name.0`, and Clang `function.name`.
pub fn variable_name(symbol: &str) -> String {
    let symbol = symbol.split('@').next().unwrap_or_default();
    let numbered = symbol.rsplit_once('.').filter(|(_, suffix)| suffix.parse::<u32>().is_ok());
    let stem = numbered.map_or(symbol, |(stem, _)| stem);
    let plain = || function_name(stem).filter(|_| !stem.contains('.'));
    rust_name(stem).or_else(plain).unwrap_or_else(|| stem.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_keep_their_own_names() {
        let names = ["table.3", "solve.table", "_ZN4mesh4gridE", "__heat_MOD_u"].map(variable_name);
        assert_eq!(names, ["table", "solve.table", "mesh::grid", "heat::u"]);
    }

    #[test]
    fn each_compilers_symbols_give_the_written_name() {
        for (symbol, name) in [
            ("relax._omp_fn.0", Some("relax")),
            ("relax.omp_outlined_debug__", Some("relax")),
            ("f", Some("f")),
            ("_ZN4mesh5relaxERNS_4GridEi._omp_fn.3", Some("mesh::relax")),
            ("_Z4axpyIdEvPT_.constprop.0", Some("axpy<double>")),
            ("__heat_MOD_relax._omp_fn.0", Some("heat::relax")),
            ("_ZN4heat5relax17h6f98ff9967b2280bE", Some("heat::relax")),
            (
                "_ZN4heat4main28_$u7b$$u7b$closure$u7d$$u7d$17h6f98ff9967b2280bE",
                Some("heat::main::{{closure}}"),
            ),
            (
                "_ZN36_$LT$a..Grid$u20$as$u20$b..Solve$GT$3run17h6f98ff9967b2280bE.llvm.12",
                Some("<a::Grid as b::Solve>::run"),
            ),
            ("_RNvCs1234_4heat5relax", Some("heat::relax")),
            ("_ZN4heat4haloEv", Some("heat::halo")),
            (".omp_outlined..12", None),
        ] {
            assert_eq!(function_name(symbol).as_deref(), name);
        }
    }
}
