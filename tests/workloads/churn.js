// Makes functions, optimises and deoptimises them, and has the collector free and move them, over
// and over. They are all of one size, so each takes the addresses of some earlier one.
// A leaf determines its callers: main > outerK_N > middleK_N > innerK_N > leafK.
// usage: node --allow-natives-syntax --expose-gc churn.js SECONDS
'use strict';

const natives = (call) => new Function('f', `%${call}(f)`);
const [prepare, optimize, deoptimize, neverOptimize] = [
  'PrepareFunctionForOptimization',
  'OptimizeFunctionOnNextCall',
  'DeoptimizeFunction',
  'NeverOptimizeFunction',
].map(natives);

const leaves = Array.from({ length: 7 }, (_, k) =>
  new Function(`return function leaf${k}(n) {
    let list = null;
    while (n-- > 0) list = n % 64 ? { list } : null;
    return list ? 1 : 0;
  }`)(),
);
leaves.forEach(neverOptimize);

function make(number) {
  const k = number % leaves.length;
  const name = `${k}_${String(number).padStart(7, '0')}`;
  return new Function(
    'leaf',
    `function inner${name}(n, x) { return leaf(n) + x * 2; }
     function middle${name}(n, x) { return inner${name}(n, x) + 1; }
     return function outer${name}(n, x) { return middle${name}(n, x) + 1; }`,
  )(leaves[k]);
}

function main() {
  const end = process.cpuUsage().user + 1e6 * process.argv[2];
  console.log('ready');
  for (let number = 0; process.cpuUsage().user < end; number++) {
    const outer = make(number);
    prepare(outer);
    for (let turn = 0; turn < 300; turn++) outer(200, 1);
    optimize(outer);
    outer(60000, 1);
    if (number % 2) deoptimize(outer);
    outer(60000, 0.5);
    if (number % 3 === 0) globalThis.gc();
  }
}

main();
