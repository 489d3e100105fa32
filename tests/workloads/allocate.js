// Usage: allocate.js ROUNDS KILOBYTES. Waits for a line, then prints each function's bytes.
const fs = require("fs");
const v8 = require("v8");

const kept = [null];

function few(bytes) {
  for (let i = 0; i < bytes / 48; i++) kept[0] = { x: i, y: i, z: i };
}

function many(bytes) {
  for (let i = 0; i < bytes / 96; i++) kept[0] = [i, i, i, i, i, i];
}

function medium(bytes) {
  for (let i = 0; i < bytes / 8192; i++) kept[0] = new Array(1024);
}

function large(bytes) {
  kept[0] = new Array(bytes >> 3);
}

function compute(steps) {
  let sum = 0;
  for (let i = 0; i < steps; i++) sum = (sum * 31 + i) & 0xffff;
  kept[0] = sum;
}

// V8 keeps no total, but the heap's growth is one when nothing was collected meanwhile.
function bytesForEachByte(work, bytes) {
  const used = () => v8.getHeapStatistics().used_heap_size;
  const growths = [];
  for (let i = 0; i < 41; i++) {
    const before = used();
    work(bytes);
    growths.push(used() - before);
  }
  const grown = growths.filter((growth) => growth > 0).sort((a, b) => a - b);
  return grown[grown.length >> 1] / bytes;
}

const [rounds, unit] = [Number(process.argv[2]), process.argv[3] * 1024];
const works = [few, many, medium, large];
const units = [1, 3, 2, 4];
const totals = works.map(() => 0);
const factors = works.map((work) => bytesForEachByte(work, 200_000));
fs.writeSync(1, "ready\n");
fs.readSync(0, Buffer.alloc(1));
compute(1e8);
for (let round = 0; round < rounds; round++) {
  works.forEach((work, i) => {
    const bytes = Math.round(units[i] * unit * (0.5 + Math.random()));
    work(bytes);
    totals[i] += bytes * factors[i];
  });
  compute(unit / 8);
}
compute(1e7);
works.forEach((work, i) => console.log(work.name, Math.round(totals[i])));
