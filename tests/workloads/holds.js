// Holds 100 MB, prints what its runtime says of the heap, and stays until its input ends.
globalThis.held = Array.from({ length: 100000 }, () => new Array(125).fill(0));
globalThis.gc();
console.log(String(process.memoryUsage().heapTotal));
require("fs").readSync(0, Buffer.alloc(1));
