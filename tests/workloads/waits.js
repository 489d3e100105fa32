// Waits in each way, and prints the seconds that each took.
const { spawnSync } = require("child_process");

function inLock() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300); // lock
}

function inChild() {
  spawnSync("sleep", ["0.3"]); // child
}

for (const wait of [inLock, inChild]) {
  const start = performance.now();
  wait();
  console.log(wait.name.slice(2).toLowerCase(), (performance.now() - start) / 1000);
}
setTimeout(() => {}, 300);
