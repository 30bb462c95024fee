//! Memory sampling: each engine's attrs against its driver's refusals, and what stands in for an engine.

use std::path::Path;

use super::sampling::{command, drain, finish, launch, note, refusal, request, start, times};
use super::{Backend, Linux, Sim};
use crate::linux::machine::{CPUINFO, ONLINE_NODES};
use crate::linux::sampling::attr::sample;
use crate::linux::sampling::{SamplingAttr, SamplingSys};
use crate::linux::sim::CALLER;
use crate::linux::{Attr, Errno};
use crate::sampling::{
    Engine, Item, Memory, Operations, Rate, Request, Sampler, SpeChunk, Subject, Variable,
};
use crate::{Cause, CpuId, Feature, ProcessId};

fn asking(memory: Memory) -> Request {
    Request { memory: Some(memory), ..request(&[]) }
}

fn usual() -> Request {
    asking(Memory::default())
}

fn engine(sampler: &dyn Sampler) -> Engine {
    sampler.obtained().memory.unwrap().engine
}

fn attrs(sim: &Sim, cpu: u32) -> Vec<SamplingAttr> {
    sim.state().sampling_on(CpuId(cpu))
}

fn at_paranoid(level: i32, sim: Sim) -> Sim {
    sim.with(|state| {
        state.set_paranoid(level);
        state.write(ONLINE_NODES, "0,2");
    })
}

fn chunks(items: Vec<Item>) -> Vec<SpeChunk> {
    items
        .into_iter()
        .filter_map(|item| if let Item::Spe(chunk) = item { Some(*chunk) } else { None })
        .collect()
}

#[test]
fn ibs_is_found_though_the_core_claims_no_precision_and_gives_physical_addresses_only_where_allowed() {
    for (paranoid, filter, physical) in [(1, 0, sample::PHYS_ADDR), (2, 1, 0)] {
        let sim = at_paranoid(paranoid, Sim::with_ibs(15));
        let (sampler, _) = launch(&sim, &usual());
        let attr = attrs(&sim, 0)[0];
        assert_eq!((engine(&*sampler), attr.base.config), (Engine::Ibs, [1 << 19, 0, filter, 0]));
        assert_eq!((attr.base.exclude.kernel, attr.base.exclude.hypervisor), (filter == 1, false));
        let measured = sample::ADDR | sample::DATA_SRC | sample::WEIGHT_STRUCT | sample::DATA_PAGE_SIZE;
        assert_eq!(attr.access, measured | physical);
    }
}

#[test]
fn ibs_without_its_filter_needs_the_kernel_and_says_how_to_get_it() {
    let sim = at_paranoid(2, Sim::with_ibs(12));
    let (sampler, _) = launch(&sim, &usual());
    assert_eq!(engine(&*sampler), Engine::PageFaults);
    let remedy = Some("sudo sysctl kernel.perf_event_paranoid=1");
    assert_eq!(note(&*sampler, "cannot use AMD IBS").remedy(), remedy);
    drop(sampler);
    let insisting = asking(Memory { engine: Some(Engine::Ibs), ..Memory::default() });
    assert_eq!(refusal(&sim, &insisting, command()).remedy(), remedy);
    assert_eq!(engine(&*launch(&at_paranoid(1, Sim::with_ibs(12)), &usual()).0), Engine::Ibs);
    assert_eq!(refusal(&Sim::with_ibs(1), &insisting, command()).remedy(), Some("add -a, as root"));
}

#[test]
fn an_ibs_period_and_threshold_are_rounded_to_what_it_takes() {
    for (wanted, period) in [(100_001, 100_000), (1, 0x90)] {
        let sim = Sim::with_ibs(15);
        let memory =
            Memory { rate: Some(Rate::Period(wanted)), least_latency: Some(200), ..Memory::default() };
        let (sampler, _) = launch(&sim, &asking(memory));
        assert_eq!(
            (attrs(&sim, 0)[0].rate, attrs(&sim, 0)[0].base.config[1]),
            (Some(Rate::Period(period)), 256)
        );
        note(&*sampler, &format!("the period is {period}"));
        note(&*sampler, "faster than 256 cycles");
    }
    let memory = Memory { least_latency: Some(200), ..Memory::default() };
    note(&*launch(&Sim::with_ibs(12), &asking(memory)).0, "any latency");
}

#[test]
fn pebs_takes_each_core_type_s_own_encodings_and_the_auxiliary_leader_where_there_is_one() {
    let sim = at_paranoid(2, Sim::with_pebs());
    let (sampler, thread) = launch(&sim, &usual());
    let encodings = |cpu| -> Vec<_> {
        attrs(&sim, cpu)
            .iter()
            .map(|attr| (attr.base.kind.0, attr.base.config[0], attr.base.config[1], attr.precision))
            .collect()
    };
    assert_eq!(encodings(0), [(4, 0x1cd, 30, 2), (4, 0x2cd, 0, 2)]);
    assert_eq!(encodings(3), [(10, 0x5d0, 30, 2), (10, 0x6d0, 0, 2)]);
    note(&*sampler, "faster than 30 cycles");
    let loads = attrs(&sim, 0)[0];
    assert_eq!(sim.open_sampling(&loads, Some(CALLER), CpuId(0)).err(), Some(Errno::ENODATA));
    sim.state().overflow(thread, CpuId(0), 1, 0);
    assert_eq!(times(&finish(sampler)), [1, 1]);
}

#[test]
fn the_auxiliary_leader_is_enabled_for_a_running_process() {
    let sim = Sim::with_pebs();
    let thread = sim.state().spawn(CALLER, true);
    let loads = asking(Memory { operations: Operations::Loads, ..Memory::default() });
    let sampler = start(&sim, &loads, Subject::Process(ProcessId(thread.0 as u32))).unwrap();
    sim.state().overflow(thread, CpuId(1), 1, 0);
    assert_eq!(times(&finish(sampler)), [1]);
}

#[test]
fn an_old_kernel_gives_the_plain_weight() {
    let sim = Sim::x86().with(|state| state.sampling.is_old = true);
    let (sampler, _) = launch(&sim, &usual());
    assert_eq!(attrs(&sim, 0)[0].access, sample::ADDR | sample::DATA_SRC | sample::WEIGHT);
    note(&*sampler, "stores are not sampled");
}

#[test]
fn spe_has_a_fixed_period_and_physical_addresses_only_where_allowed() {
    for (paranoid, physical) in [(1, 2), (2, 0)] {
        let sim = at_paranoid(paranoid, Sim::with_spe());
        let (sampler, _) =
            launch(&sim, &asking(Memory { rate: Some(Rate::Frequency(10_000_000)), ..Memory::default() }));
        let attr = attrs(&sim, 0)[0];
        assert_eq!((attr.base.config[0], attr.rate), (0x6_0001_0001 | physical, Some(Rate::Period(1024))));
        note(&*sampler, "cannot keep to a frequency");
        note(&*sampler, "not sampled on CPU 3");
    }
}

#[test]
fn spe_s_pieces_arrive_whole_around_the_end_of_the_area_for_a_command_and_for_cpus() {
    for is_cpu_wide in [false, true] {
        let sim = Sim::with_spe();
        let mut sampler =
            start(&sim, &usual(), if is_cpu_wide { Subject::AllCpus } else { command() }).unwrap();
        let thread = sampler.command().map_or(CALLER, |command| crate::ThreadId(command.0.into()));
        let written: Vec<Vec<u8>> =
            (1..=40).map(|piece| (0..1000).map(|byte| (byte * piece) as u8).collect()).collect();
        let mut items = Vec::new();
        for (time, bytes) in (1..).zip(&written) {
            sim.state().profile(thread, CpuId(1), time, bytes);
            items.extend(drain(&mut *sampler));
        }
        items.extend(finish(sampler));
        let chunks = chunks(items);
        assert!(chunks.iter().map(|chunk| &chunk.bytes).eq(&written));
        assert!(chunks.iter().all(|chunk| chunk.midr == Some(0x413f_d0c1) && !chunk.is_truncated));
        assert_eq!(sim.state().resources, 0);
    }
}

#[test]
fn a_piece_that_spans_a_switch_is_split_between_the_threads_by_time() {
    let sim = Sim::with_spe();
    let (sampler, first) = launch(&sim, &usual());
    let second = sim.state().spawn(first, false);
    sim.state().switch_out(first, CpuId(0), 400);
    sim.state().profile(second, CpuId(0), 800, &[0]);
    let items = finish(sampler);
    assert_eq!(
        items.iter().filter(|item| matches!(item, Item::Perf(_))).count(),
        0,
        "no switch was asked for"
    );
    let threads =
        [Some(99), Some(101), None].map(|ticks| chunks(items.clone())[0].task_at(ticks).map(|task| task.1));
    assert_eq!(threads, [Some(first), Some(second), None]);
}

#[test]
fn a_full_area_is_told_and_sampling_goes_on() {
    let sim = Sim::with_spe();
    let (mut sampler, thread) = launch(&sim, &usual());
    (1..=3).for_each(|time| sim.state().profile(thread, CpuId(0), time, &[1; 5000]));
    let mut items = drain(&mut *sampler);
    sim.state().profile(thread, CpuId(0), 4, &[1; 5000]);
    items.extend(finish(sampler));
    let pieces: Vec<_> = chunks(items).iter().map(|chunk| (chunk.bytes.len(), chunk.is_truncated)).collect();
    assert_eq!(pieces, [(5000, false), (0, true), (5000, false)]);
}

#[test]
fn with_no_engine_page_faults_are_sampled_and_the_reason_is_given() {
    let risc_v = Sim::risc_v().with(|state| state.write(CPUINFO, "isa\t: rv64imafdc"));
    for (sim, words) in [(Sim::without_pmu(), "this virtual machine has none of"), (risc_v, "RISC-V")] {
        let (sampler, _) = launch(&sim, &usual());
        let reason = note(&*sampler, words);
        assert!(
            reason.text().starts_with("page faults are sampled") && reason.remedy().is_some(),
            "{reason}"
        );
        let faults: Vec<_> = attrs(&sim, 0).iter().map(|attr| (attr.base.config[0], attr.rate)).collect();
        assert_eq!(faults, [(5, Some(Rate::Period(1))), (6, Some(Rate::Period(1)))]);
        drop(sampler);
        let insisting = asking(Memory { engine: Some(Engine::Spe), ..Memory::default() });
        assert_eq!(refusal(&sim, &insisting, command()).cause(), Cause::NoHardware);
    }
}

#[test]
fn the_survey_tries_the_engines() {
    let statuses = |sim: Sim| {
        let survey = Linux(sim).survey();
        let status =
            |feature| survey.capabilities.iter().find(|one| one.feature == feature).unwrap().status.name();
        [Feature::PreciseMemory, Feature::BranchRecords].map(status)
    };
    assert_eq!(statuses(Sim::with_pebs()), ["yes", "yes"]);
    assert_eq!(statuses(at_paranoid(2, Sim::with_ibs(12))), ["no", "limited"]);
    assert_eq!(statuses(at_paranoid(2, Sim::with_spe())), ["limited", "no"]);
}

/// A loader maps a library, in which `TABLE` lies, and then hands over to the program.
fn loading() -> Sim {
    const PROGRAM: &str = "1000-2000 r-xp 0 0:1 1 /program\n5000-6000 r-xp 0 0:1 2 /loader";
    const ALL: &str =
        "1000-2000 r-xp 0 0:1 1 /program\n3000-4000 r--p 0 0:1 3 /library\n5000-6000 r-xp 0 0:1 2 /loader";
    Sim::without_pmu().with(|state| {
        state.sampling.stops = vec![(PROGRAM, 0x5000), (PROGRAM, 0x5010), (ALL, 0x5010), (ALL, 0x1010)];
    })
}

fn watching(place: &str) -> Request {
    let find = |file: &Path, name: &str| {
        Ok((file.ends_with("library") && name == "TABLE").then_some(Variable { offset: 0x104, bytes: 64 }))
    };
    asking(Memory { watches: vec![place.parse().unwrap()], find_symbol: Some(find), ..Memory::default() })
}

#[test]
fn a_symbol_is_watched_where_the_loader_put_it_and_the_command_runs_on_untraced() {
    let sim = loading();
    let (sampler, _) = launch(&sim, &watching("TABLE:w"));
    let SamplingAttr { base: Attr { config, breakpoint_access, .. }, ends_at_exec, .. } = attrs(&sim, 0)[0];
    assert_eq!((config, breakpoint_access, ends_at_exec), ([0, 0x3104, 4, 0], 2, true));
    note(&*sampler, "only the first 4 of the 64 bytes");
    assert_eq!(sim.state().sampling.traced, None);
}

#[test]
fn a_symbol_that_cannot_be_watched_ends_the_command() {
    for (place, words) in [("OTHER", "no variable has that name in /program"), ("TABLE+64", "only 64 bytes")]
    {
        let sim = loading();
        let failure = start(&sim, &watching(place), command()).err().unwrap().to_string();
        assert!(failure.contains(words), "{failure}");
        assert_eq!(sim.state().resources, 0);
    }
}

#[test]
fn a_static_program_that_lacks_the_symbol_is_not_run_in_search_of_it() {
    let maps = "1000-2000 r-xp 0 0:1 1 /program\n2000-3000 rw-p 0 0:0 0";
    let sim = Sim::without_pmu().with(|state| state.sampling.stops = vec![(maps, 0x1000); 2]);
    assert!(start(&sim, &watching("TABLE"), command()).is_err());
    assert_eq!(sim.state().sampling.stops.len(), 1);
}

#[test]
fn nothing_is_left_open_whichever_call_fails() {
    let cases: [(fn() -> Sim, Request); 4] = [
        (Sim::with_spe, usual()),
        (Sim::with_pebs, usual()),
        (|| Sim::with_ibs(15), usual()),
        (loading, watching("TABLE")),
    ];
    for (machine, request) in cases {
        let healthy = machine();
        drop(launch(&healthy, &request));
        let calls = healthy.state().calls;
        for call in 1..=calls {
            let sim = machine().with(|state| state.failing_call = Some(call));
            drop(start(&sim, &request, command()).map(finish));
            assert_eq!(sim.state().resources, 0, "call {call}");
        }
    }
}
