<?php
// Spends the given seconds of CPU in a known chain of calls, which passes through C.

function cpu_seconds()
{
    $usage = getrusage();
    return $usage["ru_utime.tv_sec"] + $usage["ru_utime.tv_usec"] / 1e6;
}

function level4($n)
{
    $x = 1;
    for ($i = 0; $i < $n; $i++) {
        $x = ($x * 31 + $i) % 1000003;
    }
    return $x;
}

function level3($n)
{
    return level4($n) + 3;
}

function level2($n)
{
    return level3($n) + 2;
}

function level1($n)
{
    return level2($n) + 1;
}

echo "ready\n";
for ($end = cpu_seconds() + $argv[1]; cpu_seconds() < $end; ) {
    array_map("level1", [100000, 100000]);
}
