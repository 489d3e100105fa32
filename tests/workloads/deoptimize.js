// Spins below a frame that V8 has deoptimised: outer > first > spin, with `first` inlined.
// usage: node --allow-natives-syntax deoptimize.js (rebuilt | doomed | often) SECONDS
//   rebuilt  the frames have been replaced, and `first` runs in the interpreter
//   doomed   the optimised frame will be replaced when the call returns
//   often    the time goes to deoptimising instead
'use strict';

const [mode, seconds] = process.argv.slice(2);
const natives = (call) => new Function('f', `%${call}(f)`);

function spin(isWarm) {
  if (!isWarm) return 0;
  if (mode === 'doomed') natives('DeoptimizeFunction')(outer);
  const end = process.cpuUsage().user + 1e6 * seconds;
  let x = 0;
  while (process.cpuUsage().user < end) for (let i = 0; i < 1e5; i++) x ^= i;
  return x;
}

function first(n, isWarm) {
  return n * 2 + spin(isWarm);
}

function last(n) {
  return n % 7;
}

function outer(n, isWarm) {
  return first(n, isWarm) + last(n);
}

// One compilation serves for a thousand frames, each of which is rebuilt as it is returned to.
function deoptimizeOften() {
  const [prepare, optimize, deoptimize] = [
    'PrepareFunctionForOptimization',
    'OptimizeFunctionOnNextCall',
    'DeoptimizeFunction',
  ].map(natives);
  const descend = (n) => (n > 0 ? descend(n - 1) + 1 : deoptimize(descend) | 0);
  const end = process.cpuUsage().user + 1e6 * seconds;
  while (process.cpuUsage().user < end) {
    prepare(descend);
    descend(2);
    optimize(descend);
    descend(1000);
  }
}

natives('NeverOptimizeFunction')(spin);
[outer, first, last].forEach(natives('PrepareFunctionForOptimization'));
outer(1, false);
natives('OptimizeFunctionOnNextCall')(outer);
outer(2, false);
if (mode === 'often') deoptimizeOften();
else outer(mode === 'doomed' ? 3 : 0.5, true);
