//! The names under which contexts appear.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use laggard_dump::tables::Site;
use laggard_record::{Context, Kind, Launch, Module};
use serde::{Deserialize, Serialize};

use crate::kernels;
use crate::source::{self, FROM, file_name};

/// The regions around a call that may tell it from others.
const CALLERS: usize = 4;

/// A construct, or an annotated region, the same in every process and under every parent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// A region's name, or a construct's function, file and line.
    text: String,
    /// The kind of construct that `text` locates. One with no address borrows its team's.
    owner: Kind,
    /// The module's file name, and an address in it.
    code: Option<(String, u64)>,
    /// For a parallel region with no address, how deep it is in the one whose place it borrows. For a
    /// kernel's barrier, which one it is: each is judged by itself, but all have the kernel's name.
    depth: u32,
    /// False if debug information would have said more.
    pub has_line: bool,
    /// For an MPI call, as in its site. Most are empty, and some processors take 100 ns to compare empty `String`s.
    callers: Arc<str>,
}

impl Place {
    /// Its name, without the number that tells it from others that read alike.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether a construct of this kind, at this place, is how a library runs a kernel.
    pub fn is_part_of_kernel(&self, kind: Kind) -> bool {
        self.owner == Kind::Region && kernels::can_be_part(kind)
    }

    /// Whether it is where MPI is called.
    pub fn is_call(&self) -> bool {
        self.owner == Kind::Mpi
    }

    /// Of an MPI call at a site: the words before its file and line, and its callers.
    pub fn caller(&self, site: Option<&Site>) -> Option<(String, String)> {
        let line = site.and_then(file_and_line).unwrap_or_default();
        let function = self.text.strip_suffix(&line).filter(|_| self.is_call())?;
        Some((function.trim_end().into(), self.callers.to_string()))
    }

    /// Where a kernel is launched. Copies of one line are one place.
    pub fn of_launch(site: &Site) -> Option<Self> {
        let line = file_and_line(site);
        let words: Vec<&str> = site.function.iter().chain(&line).map(String::as_str).collect();
        let code = site.body.filter(|_| line.is_none()).map(|address| (String::new(), address));
        let (text, has_line) = (words.join(" "), line.is_some());
        (!text.is_empty()).then_some(Self {
            text,
            owner: Kind::Region,
            code,
            depth: 0,
            has_line,
            callers: Arc::default(),
        })
    }

    pub(crate) fn at_barrier(&self, number: usize) -> Self {
        Self { depth: number as u32, ..self.clone() }
    }

    /// What decides its number among those that read alike.
    fn as_named(&self) -> Self {
        Self { depth: if self.owner == Kind::Region { 0 } else { self.depth }, ..self.clone() }
    }

    /// Calls on files, whichever they are.
    pub fn of_files() -> Self {
        Self {
            text: "file I/O".into(),
            owner: Kind::Io,
            code: None,
            depth: 0,
            has_line: true,
            callers: Arc::default(),
        }
    }

    /// An MPI function, wherever it is called from.
    pub fn of_function(name: &str) -> Self {
        Self {
            text: name.into(),
            owner: Kind::Mpi,
            code: None,
            depth: 0,
            has_line: false,
            callers: Arc::default(),
        }
    }
}

fn file_and_line(site: &Site) -> Option<String> {
    source::describe(None, site.file.as_deref(), site.line)
}

/// Another tool's trace has no addresses, but may have the program's functions as regions.
fn regions_around(call: &Context, contexts: &[Context]) -> String {
    let parent = |context: &Context| contexts.get(context.parent?.index());
    let around = std::iter::successors(parent(call), |context| parent(context));
    let names: Vec<&str> = around.take(CALLERS).filter_map(|it| it.name.as_deref()).collect();
    names.join(FROM)
}

/// The place of each of a process's contexts, by id.
pub fn places(contexts: &[Context], sites: &[Site], modules: &[Module]) -> Vec<Place> {
    let sites: BTreeMap<_, _> = sites.iter().map(|site| (site.context, site)).collect();
    let mut places: Vec<Place> = Vec::new();
    // The innermost parallel construct at or above each context.
    let mut teams: Vec<Option<&Context>> = Vec::new();
    let mut functions: Vec<Option<&str>> = Vec::new();
    let mut parts = kernels::Parts::default();
    for context in contexts {
        let team = context.parent.and_then(|parent| teams[parent.index()]);
        let site = sites.get(&context.context);
        // Older Clang names a parallel region's body after nothing.
        let function = site
            .and_then(|site| site.function.as_deref())
            .or(team.and_then(|team| functions[team.context.index()]));
        let module = modules.iter().find(|module| Some(module.module) == context.module);
        let code = module
            .map(|module| file_name(&module.path))
            .zip(site.and_then(|site| site.body).or(context.address));
        let line = site.and_then(|site| file_and_line(site));
        let own = |text, has_line| Place {
            text,
            owner: context.kind,
            code: code.clone(),
            depth: 0,
            has_line,
            callers: site.and_then(|site| site.callers.as_deref()).unwrap_or_default().into(),
        };
        let team_place = team.map(|team| places[team.context.index()].clone());
        let is_teams_call = context.kind != Kind::Parallel
            && team.is_some_and(|team| {
                (team.module, team.address) == (context.module, context.address)
            });
        let place = match (&context.name, &code, team_place) {
            (Some(name), ..) if context.is_launch() => match kernels::given_name(name) {
                Some(name) => own(name, true),
                None => (site.and_then(|site| Place::of_launch(site)))
                    .unwrap_or_else(|| own(Launch::UNNAMED.into(), true)),
            },
            // A compiler may copy a call into each branch, so that ranks reach one line at different
            // addresses. Calls that read alike are one site.
            _ if context.kind == Kind::Mpi || context.mpi_function().is_some() => {
                let address =
                    code.as_ref().map(|(module, address)| format!("{module}+{address:#x}"));
                let words: Vec<&str> =
                    function.or(address.as_deref()).into_iter().chain(line.as_deref()).collect();
                let text = if words.is_empty() {
                    context.name.as_deref().unwrap_or_default().into()
                } else {
                    words.join(" ")
                };
                let place = Place { code: None, ..own(text, line.is_some()) };
                match context.address.is_some() || site.is_some() {
                    true => place,
                    false => Place { callers: regions_around(context, contexts).into(), ..place },
                }
            }
            (Some(name), ..) => own(name.to_string(), true),
            _ if context.kind == Kind::Io => Place::of_files(),
            (_, None, Some(place)) if context.kind == Kind::Parallel => {
                Place { depth: place.depth + 1, ..place }
            }
            (_, None, Some(place)) if context.address == Some(Context::NOWHERE) => {
                Place { owner: context.kind, ..place }
            }
            (_, None, Some(place)) => place,
            (.., Some(place)) if is_teams_call => place,
            (_, None, None) => own("unknown site".into(), true),
            (_, Some((module, address)), _) => {
                let function =
                    function.map_or_else(|| format!("{module}+{address:#x}"), str::to_owned);
                own(
                    line.iter().fold(function, |function, line| format!("{function} {line}")),
                    line.is_some(),
                )
            }
        };
        // Unrolling and inlining copy a task construct too.
        let is_copy = context.kind == Kind::Task && place.owner == Kind::Task && line.is_some();
        let place = if is_copy { Place { code: None, ..place } } else { place };
        let is_join = is_teams_call || context.address.is_none();
        places.push(parts.place(context, site.copied(), is_join, place));
        teams.push(if context.kind == Kind::Parallel { Some(context) } else { team });
        functions.push(function);
    }
    places
}

/// Numbers the constructs that read alike, so that distinct code keeps distinct names.
#[derive(Default, Serialize, Deserialize)]
pub struct Labels {
    known: BTreeSet<Place>,
    /// The kinds of construct that borrow a team's place, with its text.
    borrowed: BTreeSet<(Kind, String)>,
}

impl Labels {
    /// Takes one process's contexts, with their places.
    pub fn add(&mut self, contexts: &[Context], places: &[Place]) {
        self.known.extend(places.iter().map(Place::as_named));
        let borrowers = contexts.iter().zip(places).filter(|(it, place)| it.kind != place.owner);
        self.borrowed.extend(borrowers.map(|(it, place)| (it.kind, place.text.clone())));
    }

    /// Takes the processes that another has.
    pub fn merge(&mut self, other: Self) {
        self.known.extend(other.known);
        self.borrowed.extend(other.borrowed);
    }

    /// Call once every process has been added.
    pub fn site(&self, place: &Place) -> String {
        match place.owner {
            Kind::Mpi => self.with_callers(place),
            _ => self.numbered(place, 0),
        }
    }

    /// With those of its callers that tell it from the other calls at that line, as a wrapper's do.
    fn with_callers(&self, place: &Place) -> String {
        let callers = || place.callers.split(FROM).filter(|name| !name.is_empty());
        let shared = |other: &Place| {
            callers().zip(other.callers.split(FROM)).take_while(|(a, b)| a == b).count()
        };
        let others =
            self.alike(&place.text, Kind::Mpi).filter(|other| other.callers != place.callers);
        let partings: BTreeSet<usize> = others.map(shared).collect();
        let telling = callers().enumerate().filter(|(depth, _)| partings.contains(depth));
        telling.fold(place.text.clone(), |text, (_, caller)| text + FROM + caller)
    }

    fn alike<'a>(&'a self, text: &'a str, owner: Kind) -> impl Iterator<Item = &'a Place> {
        let first = Place {
            text: text.into(),
            owner,
            code: None,
            depth: 0,
            has_line: false,
            callers: Arc::default(),
        };
        self.known
            .range(first..)
            .take_while(move |known| known.text == text && known.owner == owner)
    }

    fn numbered(&self, place: &Place, taken: usize) -> String {
        let place = &place.as_named();
        match taken
            + self.alike(&place.text, place.owner).take_while(|known| *known != place).count()
        {
            0 => place.text.clone(),
            before => format!("{} #{}", place.text, before + 1),
        }
    }

    /// A context's name among the regions. Annotations and parallel regions go bare.
    pub fn name(&self, kind: Kind, place: &Place) -> String {
        match kind {
            Kind::Region | Kind::Parallel | Kind::Mpi | Kind::Io => self.site(place),
            _ => {
                // Those that borrow a team's place have its number, so the rest count on from there.
                let follows =
                    place.owner == kind && self.borrowed.contains(&(kind, place.text.clone()));
                let taken =
                    if follows { self.alike(&place.text, Kind::Parallel).count() } else { 0 };
                format!("{} ({})", self.numbered(place, taken), kind.name())
            }
        }
    }
}
