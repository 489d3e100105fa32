<?php
// Each line of the loop is the only one to reach the C function that its comment names.

function work($rounds, $number, $list)
{
    $sum = 0;
    for ($i = 1; $i < $rounds; $i++) {
        $sum += $i ** 0.3; // pow_function
        $sum += $number == "1.50"; // zend_strtod
        $both = $list + [7 => $i]; // zend_hash_merge
        $sum += $i % 7;
    }
    return $sum;
}

while (getrusage()["ru_utime.tv_sec"] + getrusage()["ru_utime.tv_usec"] / 1e6 < $argv[1]) {
    work(10000, "1.5", [1, 2, 3]);
}
