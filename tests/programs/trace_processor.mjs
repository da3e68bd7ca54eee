// Runs the engine of Perfetto's viewer, as its web worker would: requests on standard input, and
// replies on standard output. The argument is the directory of the viewer's files.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { buffer } from "node:stream/consumers";
import { runInNewContext } from "node:vm";

const read = (name) => readFileSync(join(process.argv[2], name));

class FileRequest {
  open(_method, name) {
    this.response = read(name);
  }
  send() {}
}

const { console, performance, crypto, TextDecoder } = globalThis;
const self = { location: { href: "file:///" } };
const scope = { self, console, performance, crypto, TextDecoder, Uint8Array };
runInNewContext(read("engine_bundle.js").toString(), {
  ...scope,
  WorkerGlobalScope: class {},
  XMLHttpRequest: FileRequest,
});

// eslint-disable-next-line no-restricted-properties -- This is a pipe, not a page.
const port = { postMessage: (reply) => process.stdout.write(reply) };
self.onmessage({ data: port });
port.onmessage({ data: await buffer(process.stdin) });
