//! `cyclometer mem record`: samples memory accesses into a perf.data.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use cyclometer::sampling::{Engine, Memory, Operations, Request, Watch};
use cyclometer_profile::engine::symbols::find_variable;

use crate::exit::Exit;
use crate::record::{self, Common};

const EXAMPLES: &str = "\
Examples:
  cyclometer mem record -- ./app && cyclometer mem report perf.data
  cyclometer mem record -t load --ldlat 200 -p 1234 -- sleep 10
  cyclometer mem record --engine page-faults -g -- ./app
  cyclometer mem record --watch app::COUNTER:w --watch 0x404030/8 -- ./app

Without AMD IBS, Intel PEBS or Arm SPE, page faults are sampled: they show who first touches each page.

The exit status is the command's; 125 for cyclometer's own failure, 126 if the command cannot be
executed and 127 if it is not found.";

const ENGINES: [Engine; 4] = [Engine::Ibs, Engine::Pebs, Engine::Spe, Engine::PageFaults];

/// Sample loads and stores with their addresses, latencies and NUMA nodes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("frequency", |flag| flag.help("Take HZ samples in each second that a thread runs [default: 4000 with IBS and PEBS]")))]
#[command(mut_arg("count", |flag| flag.help("Take a sample every N operations, faults or hits [default: 65536 with SPE; each fault or hit]")))]
#[command(mut_arg("call_graph", |flag| flag.help("How to take stacks: dwarf[,BYTES], fp or none [default: none]")))]
#[command(mut_arg("wants_stacks", |flag| flag.help("Take stacks, in the best way that there is")))]
pub(crate) struct Args {
    /// Use this engine or fail [default: the CPU's, or else page-faults]
    #[arg(long, value_parser = engines())]
    engine: Option<Engine>,

    /// Sample only these accesses
    #[arg(short = 't', long = "type", value_name = "load|store", value_parser = operations)]
    operations: Option<Operations>,

    /// Sample only loads that take at least this long [default: 30 with PEBS, which needs one]
    #[arg(long, value_name = "CYCLES")]
    ldlat: Option<u16>,

    /// Sample each access to up to 8 bytes, with a hardware watchpoint: ADDRESS|SYMBOL[+OFFSET][/LENGTH][:r|w|rw]
    #[arg(long, value_name = "ADDRESS|SYMBOL", conflicts_with_all = ["engine", "operations", "ldlat"])]
    watch: Vec<Watch>,

    #[command(flatten)]
    common: Common,
}

fn engines() -> impl TypedValueParser<Value = Engine> {
    let named =
        |name: String| ENGINES.into_iter().find(|engine| engine.name() == name).ok_or("no such engine");
    PossibleValuesParser::new(ENGINES.map(Engine::name)).try_map(named)
}

fn operations(text: &str) -> Result<Operations, &'static str> {
    match text {
        "load" => Ok(Operations::Loads),
        "store" => Ok(Operations::Stores),
        "load,store" | "store,load" => Ok(Operations::All),
        _ => Err("it must be load, store or load,store"),
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    args.common.check("mem record")?;
    let mut request = args.common.shape(Request::default());
    request.stacks = args.common.stacks_if_asked();
    request.memory = Some(Memory {
        engine: args.engine,
        rate: args.common.rate(),
        operations: args.operations.unwrap_or_default(),
        least_latency: args.ldlat,
        watches: args.watch.clone(),
        find_symbol: Some(find_variable),
    });
    record::capture(&args.common, &request, false)
}
