//! The sampler for Linux. It watches each turn with a [`Stopwatch`], and unwinds afterwards.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use cyclometer::{Cause, CpuId, Reason};
use cyclometer_profile::engine::live::running_mappings;
use cyclometer_profile::engine::module::{Module, Symbol, VirtualAddress};
use cyclometer_profile::engine::record::{Completeness, Record, StackEntry, Task};
use cyclometer_profile::engine::sum::AddressSpaces;
use cyclometer_profile::engine::symbols::Search;
use cyclometer_profile::engine::unwind::{Architecture, Registers, Unwinder};

use super::ledger::{Account, Ledger};
use super::names::{Named, Names, Part};
use super::runner::Runner;
use super::sampling::{Sampler, TURN, Turn};
use super::stopwatch::{Look, Snapshot, Stopwatch};

/// Parts of the names of the functions in which std, parking_lot and glibc wait for a lock.
const LOCKS: [&str; 6] = [
    "_contended",
    "lock_slow",
    "lock_shared_slow",
    "lock_exclusive_slow",
    "pthread_mutex_",
    "pthread_rwlock_",
];

pub(super) struct Tracer<'a> {
    stopwatches: Vec<Stopwatch>,
    unwinder: Unwinder,
    spaces: AddressSpaces<Module>,
    names: &'a mut Names,
    /// Whether a failure was that the system allows no tracing.
    pub(super) is_refused: bool,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(architecture: Architecture, names: &'a mut Names) -> Self {
        let unwinder = Unwinder::new(architecture, Search::default());
        Self { stopwatches: Vec::new(), unwinder, spaces: AddressSpaces::default(), names, is_refused: false }
    }

    fn follow(&mut self, runner: &Runner, cpu: Option<CpuId>, ledger: &mut Ledger) -> io::Result<()> {
        self.stopwatches.push(Stopwatch::new(runner.task, runner.ready.marks, cpu)?);
        for mapping in running_mappings(runner.task.process)? {
            self.spaces.map(&mapping, mapping.module.clone());
            self.unwinder.follow(&Record::Map(mapping.clone()));
            ledger.map(mapping);
        }
        Ok(())
    }

    fn unwind(&mut self, task: Task, snapshot: &Snapshot) -> (Vec<StackEntry>, Completeness) {
        let (mask, values) = &snapshot.registers;
        self.unwinder.unwind(task.process, Registers { mask: *mask, values }, &snapshot.stack)
    }

    /// A wait for a lock is the waiter's cost. Any other wait for a thread is the cost of what runs meanwhile.
    fn place(&mut self, task: Task, look: &Look) -> (Account, (Vec<StackEntry>, Completeness)) {
        let stack = self.unwind(task, &look.snapshot);
        match &look.helper {
            Some(helper) if !stack.0.iter().take(4).any(|entry| self.is_in_lock(task, entry)) => {
                (Account::Running, self.unwind(task, helper))
            }
            _ => (if look.is_waiting { Account::Waiting } else { Account::Running }, stack),
        }
    }

    fn is_in_lock(&mut self, task: Task, entry: &StackEntry) -> bool {
        let is_lock = |symbol: &Symbol| LOCKS.iter().any(|lock| symbol.function.contains(lock));
        self.named(task, entry).is_some_and(|named| named.symbols.iter().any(is_lock))
    }

    /// An interrupt comes after the instruction that took the time. If that one ends an inlined body, the
    /// sample would fall in the loop and have no line.
    fn undo_skid(&mut self, task: Task, entry: &mut StackEntry) {
        let &mut StackEntry::User(VirtualAddress(address), role) = entry else { return };
        let before = StackEntry::User(VirtualAddress(address.wrapping_sub(1)), role);
        let mut is_in_loop =
            |entry| self.named(task, entry).is_some_and(|named| named.part == Some(Part::Loop));
        if is_in_loop(entry)
            && is_in_loop(&before)
            && self.named(task, entry).is_some_and(|named| named.is_hidden)
        {
            *entry = before;
        }
    }

    fn named(&mut self, task: Task, entry: &StackEntry) -> Option<Rc<Named>> {
        let &StackEntry::User(address, role) = entry else { return None };
        let (module, address) = self.spaces.find(Some(task.process), address)?;
        Some(self.names.at(module, address, role))
    }
}

impl Sampler for Tracer<'_> {
    fn attach(
        &mut self,
        runners: &[Runner],
        cpu: Option<CpuId>,
        ledgers: &mut [Ledger],
    ) -> Result<(), Reason> {
        self.stopwatches.clear();
        let mut sides = runners.iter().zip(ledgers);
        sides.try_for_each(|(runner, ledger)| self.follow(runner, cpu, ledger)).map_err(|error| {
            self.is_refused = true;
            Reason::new(Cause::NotPermitted, format!("the worker cannot be traced: {error}")).with_remedy(
                "run outside any debugger, with kernel.yama.ptrace_scope at most 1 and ptrace allowed by seccomp",
            )
        })
    }

    fn turn_within(&self, share: Duration) -> Duration {
        share.min(TURN)
    }

    fn take_turn(
        &mut self,
        Turn { side, runner, iterations, deadline, ledger }: Turn<'_>,
    ) -> Result<(), Reason> {
        let (ran, looks) = self.stopwatches[side].watch(|| runner.time(iterations, deadline));
        ran?;
        let mut is_too_deep = false;
        for look in looks {
            let (account, (mut stack, completeness)) = self.place(runner.task, &look);
            stack.iter_mut().take(1).for_each(|innermost| self.undo_skid(runner.task, innermost));
            is_too_deep |= completeness == Completeness::TooDeep;
            ledger.charge(account, runner.task, (stack, completeness), look.weight.as_nanos() as u64);
        }
        if is_too_deep {
            self.stopwatches[side].look_deeper();
        }
        Ok(())
    }
}
