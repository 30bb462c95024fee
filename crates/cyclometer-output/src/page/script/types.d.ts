// The types that the script's comments name. The documents' are the parts of `schema/` that the page reads.

type Content = Node | string | false | 0 | null | undefined | Content[];
type Attributes = Record<string, string | number>;
type Bounds = [least: number, most: number];
type Column = [title: Content, classes: string];
/** Scrolls to `file:line` in the annotated source. */
type Reveal = (place: string) => void;

// What `Page` embeds.

interface PageData {
  document: PageDocument;
  capabilities?: Capability[];
  profiles?: Profile[];
}

interface Capability extends Why {
  name: string;
  status: "yes" | "limited" | "no";
}

/** A flame graph and annotated source, from `cyclometer_profile::export::page`. */
interface Profile extends Named {
  unit: string;
  /** "iteration" or "run". Null for a whole recording. */
  per: string | null;
  exact: boolean;
  about?: string[];
  calls: Calls;
  files: SourceFile[];
}

/** A tree as columns. Node 0 is the root, and a parent comes before its children. */
interface Calls {
  frames: Frame[];
  frame: number[];
  parent: number[];
  cost: number[];
  baseline: number[] | null;
  left_out: number;
}

interface Frame {
  name: string;
  brief: string;
  kind: string;
  module: string | null;
}

interface SourceFile {
  path: string;
  name: string;
  remark: string | null;
  lines: SourceLine[];
}

interface SourceLine {
  line: number;
  text: string;
  cost?: number;
  baseline?: number;
  total?: number | null;
  edited?: boolean;
  via?: string | null;
}

// The documents.

interface PageDocument {
  cyclometer?: string;
  host: Host;
  date?: string;
  build?: { compiler: string; opt_level: string; rustflags: string };
  provenance?: string[];
  apparatus?: { span: Value }[];
  warnings?: (string | Why)[];
  benchmarks?: Benchmark[];
  windows?: Workload[];
  commands?: Command[];
  interrupted?: boolean;
  comparison?: {
    baseline: string | null;
    candidate: string | null;
    margin: number;
    confidence: number;
    notes: string[];
  };
  gate?: { outcome: "passed" | "failed" | "undecided"; findings: string[] } | null;
  results?: Result[];
}

interface Host {
  os: string;
  arch: string;
  kernel: string | null;
  cpu: string | null;
  cpus: number | null;
  virtual: boolean | null;
}

interface Named {
  name: string;
  target?: string | null;
}

interface Why {
  reason?: string | null;
  remedy?: string | null;
}

interface Outcome extends Why {
  name: string;
  value: number | null;
  quality: "exact" | "estimated" | "unavailable";
}

interface Value extends Outcome {
  unit: string;
  source: string;
  scope: string;
  note?: string;
  coverage?: number;
  parts?: Outcome[];
  samples?: number[];
}

interface Case extends Named {
  labels: Record<string, string>;
  error: string | null;
  skipped: string | null;
}

interface Benchmark extends Case {
  threads?: number;
  median_ns: number | null;
  deviation_ns: number | null;
  min_ns: number | null;
  max_ns: number | null;
  first_call_ns?: number | null;
  time: Value | null;
  iterations: number | null;
  samples_ns: number[];
  readings: Value[];
  profile?: Explanation | null;
}

interface Workload extends Case {
  repetitions: number;
  wall_ns: number | null;
  decomposition: Value[];
  totals: Value[];
  pressure: Value[];
  page_cache: { requested: string; effective: string; note: string | null } | null;
  notes: string[];
}

interface Command extends Named {
  command: string;
  parameters: Record<string, string>;
  failure: (Why & { stderr: string }) | null;
  readings: Value[];
}

interface Change {
  change: number | null;
  low: number | null;
  high: number | null;
}

interface Judgement extends Change, Why {
  metric: string;
  verdict: "slower" | "faster" | "same" | "inconclusive";
}

interface Metric extends Judgement {
  basis: string;
  baseline: Value;
  candidate: Value;
}

interface Result extends Judgement, Named {
  against: string | null;
  status: string;
  remarks: string[];
  metrics: Metric[];
  explanation?: Explanation | null;
}

interface Explanation extends Why {
  summary?: string | null;
  source?: string | null;
  difference?: Difference | null;
  hot_spots?: HotSpots | null;
  notes?: string[];
}

interface Difference extends Change {
  measure: string;
  unit: string;
  quality: string;
  baseline: number;
  candidate: number;
  accounted: number | null;
  causes: Cause[];
  savings: Cause[];
  notes: string[];
}

interface HotSpots {
  measure: string;
  unit: string;
  lines: (Spot & { share: number; cost: Interval })[];
}

interface Interval {
  value: number;
  low: number;
  high: number;
}

interface Place {
  function: string;
  file: string | null;
  line: number | null;
}

interface Spot extends Place {
  text: string | null;
  quality: string;
  waiting: boolean;
  path: Place[];
}

interface Cause extends Spot {
  change: number;
  unit: string;
  absolute: Interval;
  edited: boolean;
  spread: boolean;
  edit: Edit | null;
}

interface Edit {
  file: string;
  line: number;
  text: string;
  was: string | null;
}

interface Recording {
  event: string;
  warnings: Why[];
  functions: CostRow[];
  modules: CostRow[];
  threads: CostRow[];
  lines: { file: string; line: number; function: string; self_share: number }[];
}

interface CostRow {
  name: string;
  module?: string | null;
  self: number;
  total: number;
  self_share: number;
  total_share: number;
}

// The script's own.

interface Entry extends Named {
  result?: Result;
  benchmark?: Benchmark;
  workload?: Workload;
  command?: Command;
  /** The one that decides the verdict. */
  metric?: Metric;
  /** The verdict, or why there is none. Absent for what merely ran. */
  outcome?: string;
  /** The figure that stands for it. */
  cost?: Value;
  profiles: Profile[];
}

interface ListColumn {
  title: Content;
  classes: string;
  cell(entry: Entry): Content;
}

interface Series {
  name: string;
  classes: string;
  unit: string;
  isExact: boolean;
  samples: number[];
}

interface Scale {
  at(value: number): number;
  ticks: number[];
  /** Enough to tell the ticks apart. */
  digits: number;
}

interface Placing {
  family: string;
  key: string;
  series: string;
  x: number;
  entry: Entry;
}

interface Curve {
  name: string;
  mark: number;
  isBaseline: boolean;
  points: { x: number; y: number; name: string; reading: Value }[];
}

interface FlameState {
  zoomed: number;
  selected: number | null;
  /** The widest first. Null while nothing is sought. */
  matches: Set<number> | null;
}
