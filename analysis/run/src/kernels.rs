//! How Kokkos's and RAJA's kernels are named. `docs/guides/kernels.md` gives the rules.

use std::collections::HashMap;

use laggard_dump::tables::Site;
use laggard_record::{Context, ContextId, Kind, Launch};
use laggard_symbols::{Location, type_name};

use crate::labels::Place;

/// A label such as `2Dx`, `4Dvar` or `2nd` reads as a type with a shorter name than this.
const SURE_TYPE: usize = 5;

/// The name that the program gave a kernel. Kokkos calls an unnamed one after its functor's type,
/// which says nothing if that is a lambda.
pub fn given_name(name: &str) -> Option<String> {
    // Outside any namespace, a type is its name after that name's length.
    let is_plain_type = |part: &str| {
        let name = part.trim_start_matches(|it: char| it.is_ascii_digit());
        let length = part[..part.len() - name.len()].parse::<usize>();
        length.is_ok_and(|length| {
            let is_capital = name.starts_with(|it: char| it.is_ascii_uppercase() && it != 'D');
            (length >= SURE_TYPE || is_capital)
                && (name.len() == length
                    || name.get(length..).is_some_and(|rest| rest.starts_with('I')))
        })
    };
    let is_mangled = |part: &&str| {
        part.starts_with(['N', 'Z']) || is_plain_type(part.strip_prefix("St").unwrap_or(part))
    };
    let parts = name.split('/').map(|part| Some(part).filter(is_mangled).and_then(type_name));
    let words = parts.zip(name.split('/')).map(|(read, part)| read.unwrap_or_else(|| part.into()));
    let name = words.collect::<Vec<_>>().join("/");
    let is_lambda = ["{lambda(", "<lambda(", "(lambda at ", "::$_", "__nv_hdl_wrapper_t"];
    (name != Launch::UNNAMED && !is_lambda.iter().any(|mark| name.contains(mark))).then_some(name)
}

/// Whether a construct inside a kernel is how the library runs that kernel, and not the program's.
fn is_part(context: &Context, site: Option<&Site>) -> bool {
    let is_library = site.is_some_and(|site| {
        let (function, file) = (site.function.clone(), site.file.clone());
        Location { function, file, ..Location::default() }.is_library()
    });
    match context.kind {
        Kind::Parallel => is_library || site.is_none_or(|site| site.line.is_none()),
        // GCC may give these the line of the loop's body.
        Kind::Loop | Kind::Single | Kind::Barrier => true,
        kind => can_be_part(kind) && is_library,
    }
}

/// A reduction may take a lock.
pub fn can_be_part(kind: Kind) -> bool {
    matches!(kind, Kind::Parallel | Kind::Loop | Kind::Single | Kind::Barrier)
        || matches!(kind, Kind::Lock | Kind::Critical)
        || kind.is_lock_wait()
}

/// Gives the constructs of one process's kernels the places of their launches.
#[derive(Default)]
pub struct Parts {
    /// By context: the kernel that it is in, unless a team of the program's own is nearer.
    kernels: Vec<Option<ContextId>>,
    /// By kernel: its site, and the addresses of its barriers other than the join.
    known: HashMap<ContextId, (Place, Vec<Option<u64>>)>,
}

impl Parts {
    /// Takes the next context, whose place would otherwise be `place`.
    pub fn place(
        &mut self,
        context: &Context,
        site: Option<&Site>,
        is_join: bool,
        place: Place,
    ) -> Place {
        if context.is_launch() {
            let launch = site.and_then(Place::of_launch).unwrap_or_else(|| place.clone());
            self.known.insert(context.context, (launch, Vec::new()));
            self.kernels.push(Some(context.context));
            return place;
        }
        let kernel = context.parent.and_then(|parent| self.kernels[parent.index()]);
        let part = kernel.filter(|_| is_part(context, site));
        self.kernels.push(if context.kind == Kind::Parallel { part } else { kernel });
        let Some((launch, barriers)) = part.and_then(|kernel| self.known.get_mut(&kernel)) else {
            return place;
        };
        if context.kind != Kind::Barrier || is_join {
            return launch.clone();
        }
        if !barriers.contains(&context.address) {
            barriers.push(context.address);
        }
        launch.at_barrier(1 + barriers.iter().take_while(|&&it| it != context.address).count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_kept_a_functor_is_spelled_out_and_a_lambda_has_no_name() {
        for label in ["relax", "Z", "N", "4Dvar", "Nx/Ny", "Zero", "Kokkos::deep_copy(a, b)"] {
            assert_eq!(given_name(label).as_deref(), Some(label));
        }
        assert_eq!(given_name("N3app5RelaxE/N3app3TagE").as_deref(), Some("app::Relax/app::Tag"));
        assert_eq!(given_name("6Smooth/7StencilILi3EE").as_deref(), Some("Smooth/Stencil<3>"));
        for (mangled, name) in [
            ("4Axpy", "Axpy"),
            ("St4HashIiE", "std::Hash<int>"),
            ("N12_GLOBAL__N_14FillE", "(anonymous namespace)::Fill"),
            ("Z4mainE5Local", "main::Local"),
        ] {
            assert_eq!(given_name(mangled).as_deref(), Some(name));
        }
        for lambda in ["Z4mainEUliE0_", "Z4mainE3$_0", "main()::<lambda(int)>", Launch::UNNAMED] {
            assert_eq!(given_name(lambda), None, "{lambda}");
        }
    }
}
