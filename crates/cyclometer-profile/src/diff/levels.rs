//! Turns the frames of a side's profiles into the user's lines and libraries' functions, under names that do not
//! depend on the profile or on what was inlined.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::Project;
use super::files::{FileIndex, Files, Position};
use super::names::{Name, last_part};
use super::outline::function_at;
use crate::module::ModuleKind;
use crate::profile::FrameId;
use crate::view::{FunctionId, NamedProfile, Place, Site};

/// An index into [`Catalogue::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FunctionIndex(pub usize);

/// A function with all of its closures and copies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Function {
    pub base: String,
    pub last_part: String,
    /// Absent for the standard library, and without line tables.
    pub file: Option<FileIndex>,
    pub is_known: bool,
}

/// Whose code a function is. The earlier, the sooner it pays for what it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Owner {
    User,
    /// Or code without line tables, which may be anyone's.
    Dependency,
    Standard,
    Kernel,
}

/// A place in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Spot {
    pub function: FunctionIndex,
    pub is_closure: bool,
    /// Absent for line 0 too, which compilers give to code that stands for no line or for several.
    pub position: Option<Position>,
}

/// One level of a stack, counting inlined calls.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    pub spot: Spot,
    pub owner: Owner,
    pub is_inlined: bool,
}

/// The files and functions of one side.
#[derive(Debug)]
pub(super) struct Catalogue {
    pub files: Files,
    pub functions: Vec<Function>,
    /// A line of each function that has any.
    pub lines: FxHashMap<FunctionIndex, Position>,
    indices: FxHashMap<Function, FunctionIndex>,
    /// The whole names that are known in each file, with the lowest line of each.
    whole_names: FxHashMap<FileIndex, Vec<(String, u32)>>,
}

impl std::ops::Index<FunctionIndex> for Catalogue {
    type Output = Function;

    fn index(&self, index: FunctionIndex) -> &Function {
        &self.functions[index.0]
    }
}

/// A function's name, and the lowest line of the file in which most of its code lies.
type Home = (Name, Option<Position>);

impl Catalogue {
    /// Also gives the levels of each frame of each profile, outermost first.
    pub(super) fn new(project: &Project, profiles: &[&NamedProfile]) -> (Self, Vec<Vec<Vec<Level>>>) {
        let (functions, lines, indices, whole_names) = Default::default();
        let mut catalogue = Self { files: Files::new(project), functions, lines, indices, whole_names };
        let homes: Vec<Vec<Home>> = profiles.iter().map(|named| catalogue.homes(named)).collect();
        for (name, position) in homes.iter().flatten() {
            if let Some((file, line)) = position.filter(|_| !name.base.is_empty()) {
                let names = catalogue.whole_names.entry(file).or_default();
                match names.iter_mut().find(|(base, _)| *base == name.base) {
                    Some((_, lowest)) => *lowest = line.min(*lowest),
                    None => names.push((name.base.clone(), line)),
                }
            }
        }
        let levels =
            profiles.iter().zip(&homes).map(|(named, homes)| catalogue.levels(named, homes)).collect();
        (catalogue, levels)
    }

    pub(super) fn name(&self, spot: Spot) -> String {
        Name { base: self[spot.function].base.clone(), is_closure: spot.is_closure }.shown()
    }

    fn position(&mut self, named: &NamedProfile, site: &Site) -> Option<Position> {
        match site.place {
            Place::Line(file, line) if !site.is_standard => {
                Some((self.files.index_of(named.file(file)), line))
            }
            _ => None,
        }
    }

    fn homes(&mut self, named: &NamedProfile) -> Vec<Home> {
        let mut positions = vec![Vec::new(); named.functions.len()];
        for site in frames(named).flat_map(|frame| named.sites(frame)) {
            positions[site.function.0 as usize].extend(self.position(named, site));
        }
        let home = |mut positions: Vec<Position>| {
            // A macro of a library gives some of the user's code the library's lines.
            if positions.iter().any(|(file, _)| self.files[*file].is_users) {
                positions.retain(|(file, _)| self.files[*file].is_users);
            }
            let file = heaviest(positions.iter().map(|(file, _)| (*file, 1.0)))?;
            positions.into_iter().filter(|position| position.0 == file).min()
        };
        named
            .functions
            .iter()
            .map(|function| Name::of(&function.name))
            .zip(positions.into_iter().map(home))
            .collect()
    }

    fn levels(&mut self, named: &NamedProfile, homes: &[Home]) -> Vec<Vec<Level>> {
        let functions = named.functions.iter().zip(homes);
        let functions: Vec<_> =
            functions.map(|(function, home)| self.function(home, function.is_known)).collect();
        let spot = |id: FunctionId, position| Spot {
            function: functions[id.0 as usize],
            is_closure: homes[id.0 as usize].0.is_closure,
            position,
        };
        let levels_of = |frame: FrameId| {
            let mut levels: Vec<Level> = Vec::new();
            for site in named.sites(frame) {
                let module = named.function(site.function).module.map(|module| named.module(module));
                let position = self.position(named, site);
                let is_users = |(file, _): &Position| self.files[*file].is_users;
                let (owner, position) = match homes[site.function.0 as usize].1 {
                    _ if module.is_some_and(|module| module.kind == ModuleKind::Kernel) => {
                        (Owner::Kernel, None)
                    }
                    // Nobody can change it, so the line that calls it pays, as for a library.
                    Some(home) if self.files.is_derived(home) => (Owner::Dependency, None),
                    Some(home) if is_users(&home) => (Owner::User, position.filter(is_users)),
                    _ if site.is_standard => (Owner::Standard, None),
                    _ => (Owner::Dependency, position),
                };
                levels.push(Level {
                    spot: spot(site.function, position),
                    owner,
                    is_inlined: !levels.is_empty(),
                });
                let inlined = |id| Level { spot: spot(id, None), owner: Owner::Standard, is_inlined: true };
                levels.extend(site.through.iter().copied().map(inlined));
            }
            levels
        };
        frames(named).map(levels_of).collect()
    }

    fn function(&mut self, (name, position): &Home, is_known: bool) -> FunctionIndex {
        let is_rust = |(file, _): &Position| self.files[*file].name.ends_with(".rs");
        let completed =
            position.filter(|at| name.is_bare() && is_rust(at)).and_then(|at| self.completed(name, at));
        let base = completed.unwrap_or_else(|| name.base.clone());
        let file = position.map(|(file, _)| file);
        let function = Function { last_part: last_part(&base), base, file, is_known };
        let index = *self.indices.entry(function).or_insert_with_key(|function| {
            self.functions.push(function.clone());
            FunctionIndex(self.functions.len() - 1)
        });
        self.lines.extend(position.map(|position| (index, position)));
        index
    }

    /// The best name for an inlined function that has no path, or for a closure's parent.
    fn completed(&self, name: &Name, (file, line): Position) -> Option<String> {
        let known = self.whole_names.get(&file).map_or(&[][..], Vec::as_slice);
        let written = self.files[file].lines.as_ref().and_then(|lines| function_at(lines, line));
        let (owner, last) = match written {
            Some((owner, last)) if name.base.is_empty() || name.base == last => (owner, last.to_owned()),
            _ if name.base.is_empty() => {
                let above =
                    known.iter().filter(|(_, lowest)| *lowest <= line).max_by_key(|(_, lowest)| *lowest);
                (None, last_part(&above?.0))
            }
            _ => (None, name.base.clone()),
        };
        let mut namesakes = known.iter().map(|(base, _)| base).filter(|base| {
            base.contains("::") && last_part(base) == last && owner.is_none_or(|owner| base.contains(owner))
        });
        Some(match (namesakes.next(), namesakes.next(), owner) {
            (Some(whole), None, _) => whole.clone(),
            (_, _, Some(owner)) => format!("{owner}::{last}"),
            _ => last,
        })
    }
}

fn frames(named: &NamedProfile) -> impl Iterator<Item = FrameId> + use<> {
    (0..named.profile.frames.len() as u32).map(FrameId)
}

/// The key whose weights come to most. Of equals, the first in order.
pub(super) fn heaviest<Key: Copy + Ord + Hash>(weights: impl IntoIterator<Item = (Key, f64)>) -> Option<Key> {
    let mut sums: FxHashMap<Key, f64> = FxHashMap::default();
    weights.into_iter().for_each(|(key, weight)| *sums.entry(key).or_default() += weight);
    sums.into_iter()
        .max_by(|one, other| one.1.total_cmp(&other.1).then(other.0.cmp(&one.0)))
        .map(|(key, _)| key)
}
