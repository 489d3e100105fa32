// One line makes the garbage. Prints the seconds of collection, and of the whole run.
'use strict';

const { PerformanceObserver, performance } = require('perf_hooks');

function link(count) {
  let chain = null;
  for (let i = 0; i < count; i++) {
    chain = { next: chain, values: [i, i] }; // the hot line
  }
  return chain;
}

let collecting = 0;
new PerformanceObserver((list) => {
  for (const entry of list.getEntries()) collecting += entry.duration;
}).observe({ entryTypes: ['gc'] });
while (process.cpuUsage().user < 1e6 * process.argv[2]) link(300000);
const elapsed = performance.now();
setTimeout(() => console.log(collecting / 1000, elapsed / 1000), 20);
