// Known chains: level1 > level2 > level3 > level4 in JavaScript; wasm1 > ... > wasm4 in WebAssembly;
// or level1 > level2 > level3 > (V8's C++, for JSON.stringify) > toJSON > level4. Under `regexp`,
// level3 calls a regular expression.
// usage: node chain.js [wasm | callback | inlined | regexp | worker] SECONDS
'use strict';

const { Worker, isMainThread } = require('worker_threads');
const mode = process.argv[2];
const text = 'ab'.repeat(2000);

function level4(n) {
  let x = n;
  while (n-- > 0) x = (x * 31 + (x >> 7)) | 0;
  return x;
}

function level3(n) {
  if (mode === 'regexp') return /(a|b)+c$/.test(text);
  return (mode === 'callback' ? JSON.stringify({ n, toJSON }).length : level4(n)) + 3;
}

function toJSON() {
  return level4(this.n);
}

function level2(n) {
  return level3(n) + 2;
}

function level1(n) {
  return level2(n) + 1;
}

function assembleWasm() {
  const sized = (bytes) => [bytes.length, ...bytes];
  const vector = (items) => [items.length, ...items.flat()];
  const text = (string) => sized([...Buffer.from(string)]);
  const body = (...instructions) => sized([0, ...instructions, 0x0b]);
  const callsNext = (index) => body(0x20, 0, 0x10, index + 1, 0x41, 1, 0x6a); // next(n) + 1
  const countsDown = body(0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x20, 0);
  const indexes = [0, 1, 2, 3];
  const names = vector(indexes.map((index) => [index, ...text(`wasm${index + 1}`)]));
  const sections = [
    [1, vector([[0x60, 1, 0x7f, 1, 0x7f]])],
    [3, vector(indexes.map(() => 0))],
    [7, vector([[...text('run'), 0, 0]])],
    [10, vector([callsNext(0), callsNext(1), callsNext(2), countsDown])],
    [0, [...text('name'), 1, ...sized(names)]],
  ].flatMap(([id, bytes]) => [id, ...sized(bytes)]);
  const module = new WebAssembly.Module(Buffer.from([0, 97, 115, 109, 1, 0, 0, 0, ...sections]));
  return new WebAssembly.Instance(module).exports.run;
}

const run = mode === 'wasm' ? assembleWasm() : level1;
const hasWorker = mode === 'worker' && isMainThread;
if (hasWorker) new Worker(__filename, { argv: process.argv.slice(2) });
// By CPU time, so that a busy machine gives as many samples as an idle one.
const end = hasWorker ? 0 : process.cpuUsage().user + 1e6 * process.argv.at(-1);
if (isMainThread) console.log('ready');
// Short turns make the callers hot too, and then V8 inlines the whole chain.
const [turns, length] = mode === 'inlined' ? [1000, 3000] : [1, 5e6];
let sum = 0;
while (process.cpuUsage().user < end)
  for (let turn = 0; turn < turns; turn++) sum ^= run(length);
console.log(sum);
