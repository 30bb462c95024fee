// node query.js ENGINE_DIRECTORY TRACE SQL...
// Loads a trace with the engine of Perfetto's UI, which expects to be a web worker. Prints a line for each query,
// which must select one text.

const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const [directory, trace, ...queries] = process.argv.slice(2);

class XMLHttpRequest {
  open(_method, name) {
    this.response = fs.readFileSync(path.join(directory, name));
  }
  send() {}
}
const worker = {
  ...{ console, crypto, performance, setTimeout, TextDecoder, TextEncoder, Uint8Array, XMLHttpRequest },
  location: { href: "engine_bundle.js" },
  WorkerGlobalScope: class {},
  importScripts() {},
};
worker.self = worker;
vm.runInNewContext(fs.readFileSync(path.join(directory, "engine_bundle.js"), "utf8"), worker);

const varint = (number) => (number < 128 ? [number] : [(number & 127) | 128, ...varint(number >>> 7)]);
const number = (tag, value) => Buffer.from([...varint(tag << 3), ...varint(value)]);
const bytes = (tag, value) => Buffer.concat([Buffer.from([...varint((tag << 3) | 2), ...varint(value.length)]), value]);

setTimeout(() => {
  let [sequence, replies] = [0, []];
  const port = { postMessage: (reply) => replies.push(reply) };
  worker.onmessage({ data: port });
  // The numbers are those of `TraceProcessorRpc`, in protos/perfetto/trace_processor/trace_processor.proto.
  const call = (method, ...fields) => {
    replies = [];
    port.onmessage({ data: bytes(1, Buffer.concat([number(1, sequence++), number(2, method), ...fields])) });
    return Buffer.concat(replies).toString();
  };
  call(1, bytes(101, fs.readFileSync(trace)));
  call(2);
  for (const query of queries) {
    // Marks around the text spare decoding the reply.
    const marked = `select char(171) || ifnull((${query}), '') || char(187) as answer`;
    const reply = call(3, bytes(103, bytes(1, Buffer.from(marked))));
    console.log(reply.match(/«(.*)»/s)?.[1] ?? `no answer: ${JSON.stringify(reply)}`);
  }
});
