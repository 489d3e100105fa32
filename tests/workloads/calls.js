// Spends its time entering and leaving functions, each of which has one caller.
'use strict';

const held = { last: null };
const a3 = (x) => (held.last = { x }).x;
const a2 = (x) => a3(x) + 1;
const a1 = (x) => a2(x) + 1;
const b3 = (x) => Math.abs(x & 3);
const b2 = (x) => b3(x) + 2;
const b1 = (x) => b2(x) + 2;

function turn() {
  let sum = 0;
  for (let i = 0; i < 1000; i++) sum += a1(i) + b1(i);
  return sum;
}

const end = process.cpuUsage().user + 1e6 * process.argv.at(-1);
while (process.cpuUsage().user < end) for (let i = 0; i < 20; i++) turn();
