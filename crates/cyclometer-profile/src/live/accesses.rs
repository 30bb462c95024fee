//! One model over the engines: whichever sampled them, only wanted accesses go on, each with its nodes.

use cyclometer::sampling::{Engine, Obtained, Operations, Rate, SampledMemory, SpeChunk};
use cyclometer::topology::NodeId;
use cyclometer::{Cause, CpuId, Reason};
use rustc_hash::FxHashMap;

use super::nodes::Placed;
use crate::data_source::{AccessKind, Provenance};
use crate::module::AddressRole;
use crate::record::{Completeness, EventId, Loss, Record, Sample, Sink, StackEntry, Task, Timestamp};
use crate::spe::{self, Midr};

/// Any program reads a few pages that it never wrote, and those have no node. Advice begins at 1 in this many.
const NOTABLE: u64 = 50;
/// So many operations in a row that touch no memory cannot be chance.
const SUSPICIOUS: u64 = 100;

pub(super) struct Accesses {
    memory: SampledMemory,
    /// Of the first event, or 1.
    period: u64,
    /// Absent on a machine without nodes.
    cpu_nodes: Option<FxHashMap<CpuId, NodeId>>,
    addressed: u64,
    unplaced: u64,
    other_operations: u64,
    obstacle: Option<Reason>,
    was_truncated: bool,
}

impl Accesses {
    pub(super) fn new(obtained: &Obtained, cpu_nodes: Option<FxHashMap<CpuId, NodeId>>) -> Option<Self> {
        Some(Self {
            memory: obtained.memory?,
            period: if let Rate::Period(period) = obtained.events.first()?.rate { period } else { 1 },
            cpu_nodes,
            addressed: 0,
            unplaced: 0,
            other_operations: 0,
            obstacle: None,
            was_truncated: false,
        })
    }

    /// A sink for the records of the batch's item at `index`.
    pub(super) fn of_item<'a>(
        &'a mut self,
        placed: &'a Placed,
        index: usize,
        sink: &'a mut dyn Sink,
    ) -> ItemSink<'a> {
        ItemSink { accesses: self, placed, index, sink }
    }

    pub(super) fn finish(self, sink: &mut dyn Sink) {
        let mut warn = |cause, text: String, remedy: &str| {
            sink.take(Record::Warning(Reason::new(cause, text).with_remedy(remedy).to_string()));
        };
        if self.cpu_nodes.is_some() && self.unplaced > self.addressed / NOTABLE {
            let share =
                format!("the node of {} of the {} accesses is unknown", self.unplaced, self.addressed);
            let gone = "their pages were freed before they could be asked for, or had never been written";
            let (why, remedy) = match &self.obstacle {
                Some(reason) => (reason.text(), reason.remedy()),
                None => (gone, None),
            };
            let lasting =
                "keep the memory for longer, or record as root, whose samples hold physical addresses";
            warn(Cause::Imprecise, format!("{share}: {why}"), remedy.unwrap_or(lasting));
        }
        if self.addressed == 0 && self.other_operations >= SUSPICIOUS {
            let text =
                format!("none of the {} operations that IBS sampled has an address", self.other_operations);
            warn(Cause::Blind, text, "boot Linux 6.1 or later, which decodes IBS's accesses");
        }
        if self.was_truncated {
            let text = "SPE's buffer filled up, so an unknown number of samples was lost".to_owned();
            warn(Cause::Busy, text, "enlarge the buffers with -m, or lengthen the period with -c");
        }
    }

    /// IBS samples every kind of operation.
    fn is_wanted(&self, sample: &Sample) -> bool {
        let kind = sample.access.as_ref().and_then(|access| Provenance::from(access.source?).kind);
        match self.memory.operations {
            _ if self.memory.engine != Engine::Ibs => true,
            Operations::All => kind.is_some(),
            Operations::Loads => kind == Some(AccessKind::Load),
            Operations::Stores => kind == Some(AccessKind::Store),
        }
    }
}

pub(super) struct ItemSink<'a> {
    accesses: &'a mut Accesses,
    placed: &'a Placed,
    index: usize,
    sink: &'a mut dyn Sink,
}

impl ItemSink<'_> {
    /// The samples get the time of the piece, since records that followed them have been passed on.
    pub(super) fn take_spe(&mut self, chunk: &SpeChunk) {
        let (mut operations, mut ownerless) = (spe::operations(&chunk.bytes), 0);
        for operation in &mut operations {
            let (Some(pc), Some(access)) = (operation.pc, operation.access(chunk.midr.map(Midr))) else {
                continue;
            };
            let Some((process, thread)) = chunk.task_at(operation.timestamp) else {
                ownerless += 1;
                continue;
            };
            let entry = if operation.is_kernel { StackEntry::Kernel } else { StackEntry::User };
            self.take(Record::Sample(Sample {
                event: EventId(0),
                task: Task { process, thread },
                time: chunk.stints.last().map(|stint| Timestamp(stint.end)),
                cpu: Some(chunk.cpu),
                count: 1,
                weight: self.accesses.period,
                stack: vec![entry(pc, AddressRole::Executing)],
                completeness: Completeness::NotRecorded,
                access: Some(Box::new(access)),
                branches: Vec::new(),
            }));
        }
        if operations.damaged() + ownerless > 0 {
            self.take(Record::Loss(Loss::Dropped(operations.damaged() + ownerless)));
        }
        if chunk.is_truncated {
            self.accesses.was_truncated = true;
            self.take(Record::Loss(Loss::Throttled));
        }
    }
}

impl Sink for ItemSink<'_> {
    fn take(&mut self, mut record: Record) {
        let Self { accesses, placed, index, sink } = self;
        if let Record::Sample(sample) = &mut record {
            if !accesses.is_wanted(sample) {
                accesses.other_operations += 1;
                return;
            }
            // x86 traps after the instruction, so its address is that of the next, as with a call.
            if accesses.memory.engine == Engine::Watchpoints
                && cfg!(any(target_arch = "x86", target_arch = "x86_64"))
                && let Some(StackEntry::User(_, role) | StackEntry::Kernel(_, role)) =
                    sample.stack.first_mut()
            {
                *role = AddressRole::Return;
            }
            if let Some(access) = &mut sample.access {
                access.cpu_node = sample.cpu.and_then(|cpu| accesses.cpu_nodes.as_ref()?.get(&cpu).copied());
                access.node = access.address.and_then(|address| placed.node(*index, address.0));
                accesses.addressed += u64::from(access.address.is_some());
                if access.address.is_some() && access.node.is_none() {
                    accesses.unplaced += 1;
                    accesses.obstacle = accesses.obstacle.take().or_else(|| placed.obstacle.clone());
                }
            }
        }
        sink.take(record);
    }
}

#[cfg(test)]
mod tests {
    use cyclometer::sampling::Stint;
    use cyclometer::{ProcessId, ThreadId};

    use super::*;
    use crate::record::DataSource;

    /// Synthetic: a load at 0x401000 that took 300 cycles, and had no address.
    const LOAD: [u8; 20] =
        [0xb0, 0, 0x10, 0x40, 0, 0, 0, 0, 0x80, 0x49, 0, 0x52, 0x0e, 0, 0x98, 0x2c, 1, 0x43, 0x0e, 1];

    fn through(engine: Engine, operations: Operations, feed: impl FnOnce(&mut ItemSink<'_>)) -> Vec<Record> {
        let mut accesses = Accesses {
            memory: SampledMemory { engine, operations },
            period: 4096,
            cpu_nodes: Some([(CpuId(1), NodeId(3))].into_iter().collect()),
            addressed: 0,
            unplaced: 0,
            other_operations: 0,
            obstacle: None,
            was_truncated: false,
        };
        let mut records = Vec::new();
        feed(&mut accesses.of_item(&Placed::default(), 0, &mut records));
        accesses.finish(&mut records);
        records
    }

    fn spe(bytes: &[u8], is_truncated: bool) -> Vec<Record> {
        let stints = vec![Stint { task: (ProcessId(7), ThreadId(8)), end: 9 }];
        let chunk =
            SpeChunk { bytes: bytes.to_vec(), cpu: CpuId(1), midr: None, stints, clock: None, is_truncated };
        through(Engine::Spe, Operations::All, |sink| sink.take_spe(&chunk))
    }

    #[test]
    fn spe_s_records_become_samples_and_what_is_missing_is_told() {
        let records = spe(&[&LOAD[..], &LOAD[..12]].concat(), true);
        let [
            Record::Sample(sample),
            Record::Loss(Loss::Dropped(1)),
            Record::Loss(Loss::Throttled),
            Record::Warning(_),
        ] = &records[..]
        else {
            panic!("{records:?}")
        };
        let access = sample.access.as_deref().unwrap();
        assert_eq!((sample.task.thread, sample.weight), (ThreadId(8), 4096));
        assert_eq!((access.latency, access.cpu_node), (Some(300), Some(NodeId(3))));
    }

    #[test]
    fn of_ibs_s_operations_only_the_wanted_accesses_are_kept() {
        let Record::Sample(template) = spe(&LOAD, false).remove(0) else { panic!("no sample") };
        let kept = |operations, kinds: &[u64]| {
            through(Engine::Ibs, operations, |sink| {
                for kind in kinds {
                    let mut sample = template.clone();
                    sample.access.as_mut().unwrap().source = Some(DataSource(*kind));
                    sink.take(Record::Sample(sample));
                }
            })
        };
        // PERF_MEM_OP_NA, _LOAD and _STORE
        let counts = [Operations::All, Operations::Loads, Operations::Stores]
            .map(|wanted| kept(wanted, &[1, 2, 2, 4]).len());
        assert_eq!(counts, [3, 2, 1]);
        assert!(
            matches!(&kept(Operations::All, &[1; 100])[..], [Record::Warning(text)] if text.contains("Linux 6.1"))
        );
    }
}
