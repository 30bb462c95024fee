//! The ways in which a module's symbols fall short, and the words for each.

use cyclometer::{Cause, Reason};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::module::Module;

/// Whose settings decide whether there is debug data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Builder {
    Cargo,
    Distribution,
    Other,
}

impl Builder {
    pub(super) fn of(path: &str, is_rust: bool) -> Self {
        let system = ["/lib/", "/lib64/", "/bin/", "/sbin/", "/usr/lib", "/usr/bin/", "/usr/sbin/"];
        match system.iter().any(|directory| path.starts_with(directory)) {
            true => Self::Distribution,
            false if is_rust => Self::Cargo,
            false => Self::Other,
        }
    }
}

/// From the mildest to the gravest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Shortfall {
    NoUnwindingData,
    NoLines(Builder),
    NoSplitDwarf,
    NoSupplement,
    NoObjectFile(Builder),
    EmptyDsym(Builder),
    StaleDebugFile(String),
    Stripped(Builder),
    NoPdb,
    PublicSymbolsOnly,
    ReusedJitAddresses,
    LaterJitMap,
    Damaged,
    Unverified,
    /// With a milder one.
    UnverifiedAnd(Box<Shortfall>),
    Missing,
    Unreadable(String),
    NoJitMap,
    ForeignJitMap,
    HiddenKernel,
    OtherBoot,
    OtherKernel,
    Untied,
    Rebuilt,
}

const CARGO_DEBUG: &str =
    "set `debug = true` and `strip = false` under [profile.release] in Cargo.toml, and record again";
const CARGO_PACKED: &str = "set `debug = true` and `split-debuginfo = \"packed\"` under [profile.release] in Cargo.toml, and record again";
const PASS_THE_BUILD: &str = "pass --symbols DIR with the recorded build, or record again";
const SAME_BOOT: &str = "report on the recorded machine before it reboots";

impl Shortfall {
    /// The graver of two. An unverified file is still used, so what it lacks is kept too.
    fn with(self, other: Self) -> Self {
        let (milder, graver) = if self < other { (self, other) } else { (other, self) };
        match graver {
            Self::Unverified if milder < Self::Unverified => Self::UnverifiedAnd(milder.into()),
            Self::UnverifiedAnd(known) if milder < Self::Unverified => {
                Self::UnverifiedAnd(known.max(milder.into()))
            }
            graver => graver,
        }
    }

    fn reason(&self) -> Reason {
        let debug_data = |builder| match builder {
            Builder::Cargo => CARGO_DEBUG,
            Builder::Distribution => "install the debug-symbol package (-dbg, -dbgsym or -debuginfo)",
            Builder::Other => "build with -g and do not strip, or pass --symbols DIR with the debug file",
        };
        let dsym = |builder| match builder {
            Builder::Cargo => CARGO_PACKED,
            _ => "build with -g, and run dsymutil once, while the object files still exist",
        };
        let owned;
        let (cause, text, remedy) = match self {
            Self::NoUnwindingData => (
                Cause::Imprecise,
                "stacks break off in code that has no unwinding data",
                "build with -fasynchronous-unwind-tables, or with frame pointers",
            ),
            Self::NoLines(builder) => {
                (Cause::Imprecise, "no debug data, so no lines or inlined functions", debug_data(*builder))
            }
            Self::NoSplitDwarf => (
                Cause::Imprecise,
                "split debug data is missing or of another build, so inlined functions may be too",
                "pass --symbols DIR with this build's .dwp or .dwo files",
            ),
            Self::NoSupplement => (
                Cause::Imprecise,
                "the shared (dwz) debug file is missing, so no lines or inlined functions",
                "pass --symbols DIR with the file that .gnu_debugaltlink names",
            ),
            Self::NoObjectFile(builder) => (
                Cause::Imprecise,
                "no dSYM, and the object files are gone or changed, so no lines or inlined functions",
                dsym(*builder),
            ),
            Self::EmptyDsym(builder) => {
                (Cause::Imprecise, "the dSYM is empty, so no lines or inlined functions", dsym(*builder))
            }
            Self::StaleDebugFile(path) => {
                owned = format!("{path} is of another build, and was not used");
                (Cause::Imprecise, &*owned, "pass --symbols DIR with this build's debug file, or build again")
            }
            Self::Stripped(builder) => {
                (Cause::Imprecise, "stripped, so only exported functions are named", debug_data(*builder))
            }
            Self::NoPdb => (
                Cause::Imprecise,
                "no PDB, so only exported functions are named",
                "pass --symbols DIR with the PDB, or with a symbol store that holds it",
            ),
            Self::PublicSymbolsOnly => (
                Cause::Imprecise,
                "the PDB has only public symbols for some code, which is named after the nearest one",
                "for code of your own, compile with /Z7, or set `debug = true` under [profile.release] in Cargo.toml",
            ),
            Self::ReusedJitAddresses => (
                Cause::Imprecise,
                "the perf map gives some addresses to several functions, so those are unnamed",
                "keep the runtime from moving or discarding compiled code",
            ),
            Self::LaterJitMap => (
                Cause::Imprecise,
                "unverified: the perf map changed after the recording, and may be a later process's",
                "copy perf-PID.map as the recording ends, and pass --symbols DIR with the copy",
            ),
            Self::Damaged => (Cause::Failed, "the file or its debug data is damaged", PASS_THE_BUILD),
            Self::Unverified => (
                Cause::Imprecise,
                "unverified: the recording has no build id to check the file against",
                "for ELF, link with --build-id, and give perf record --buildid-all",
            ),
            Self::UnverifiedAnd(milder) => {
                let [first, second] = [Self::Unverified.reason(), milder.reason()];
                let remedies = [&first, &second].map(|reason| reason.remedy().unwrap_or_default());
                return Reason::new(second.cause(), format!("{}; {}", first.text(), second.text()))
                    .with_remedy(remedies.join("; "));
            }
            Self::Missing => (
                Cause::Failed,
                "not on this machine",
                "pass --symbols DIR with a copy, or --sysroot DIR with the recorded machine's files",
            ),
            Self::Unreadable(why) => {
                owned = format!("cannot be read: {why}");
                (Cause::Failed, &*owned, PASS_THE_BUILD)
            }
            Self::NoJitMap => (
                Cause::Failed,
                "generated code with no /tmp/perf-PID.map",
                "have the runtime write one: node --perf-basic-prof, python -X perf, java -XX:+DumpPerfMapAtExit",
            ),
            Self::ForeignJitMap => (
                Cause::Failed,
                "refused: the perf map in /tmp is of another process, user or machine",
                "pass --symbols DIR with the recorded process's perf-PID.map",
            ),
            Self::HiddenKernel => (
                Cause::NotPermitted,
                "the kernel hides its addresses from this user",
                "record and report as root, or: sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
            ),
            Self::OtherBoot => {
                (Cause::Failed, "refused: not recorded in this boot of this machine", SAME_BOOT)
            }
            Self::OtherKernel => (Cause::Failed, "refused: this machine runs another kernel", SAME_BOOT),
            Self::Untied => (
                Cause::Failed,
                "refused: the recording has no build id, and nothing ties it to the file on this machine",
                "pass --sysroot DIR with the recorded machine's files, or --sysroot / if these are they",
            ),
            Self::Rebuilt => {
                (Cause::Failed, "refused: rebuilt or replaced since the recording", PASS_THE_BUILD)
            }
        };
        Reason::new(cause, text).with_remedy(remedy)
    }
}

/// The gravest shortfall so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Worst(pub(crate) Option<Shortfall>);

impl Worst {
    pub(crate) fn note(&mut self, shortfall: Shortfall) {
        self.0 = Some(match self.0.take() {
            Some(known) => known.with(shortfall),
            None => shortfall,
        });
    }
}

/// The gravest shortfall of each module, and the module's place in the order of arrival.
#[derive(Default)]
pub(crate) struct Shortfalls(FxHashMap<Module, (usize, Shortfall)>);

impl Shortfalls {
    pub(crate) fn add(&mut self, module: &Module, Worst(shortfall): Worst) {
        let Some(shortfall) = shortfall else { return };
        match self.0.get_mut(module) {
            Some((_, known)) => *known = shortfall.with(known.clone()),
            None => drop(self.0.insert(module.clone(), (self.0.len(), shortfall))),
        }
    }

    pub(crate) fn of(&self, module: &Module) -> Option<Reason> {
        self.0.get(module).map(|(_, shortfall)| shortfall.reason())
    }

    /// In order of arrival.
    pub(crate) fn grouped(&self) -> Vec<Reason> {
        const MOST_NAMES: usize = 8;
        let mut all: Vec<_> =
            self.0.iter().map(|(module, (place, shortfall))| (shortfall, *place, module.name())).collect();
        all.sort_unstable();
        let mut seen = FxHashSet::default();
        all.retain(|&(shortfall, _, name)| seen.insert((shortfall, name)));
        let mut groups: Vec<_> = all.chunk_by(|one, next| one.0 == next.0).collect();
        groups.sort_by_key(|group| group[0].1);
        let reasons = groups.into_iter().map(|group| {
            let shown = if *group[0].0 == Shortfall::Rebuilt { group.len() } else { MOST_NAMES };
            let mut names = group.iter().take(shown).map(|(.., name)| *name).collect::<Vec<_>>().join(", ");
            if group.len() > shown {
                names += &format!(" and {} more", group.len() - shown);
            }
            let reason = group[0].0.reason();
            Reason::new(reason.cause(), format!("{names}: {}", reason.text()))
                .with_remedy(reason.remedy().unwrap_or_default())
        });
        reasons.collect()
    }
}
