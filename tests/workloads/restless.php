<?php
// For the given seconds of CPU, takes turns at two families of short calls of every kind. Each
// function has one caller, so a leaf determines its whole stack.

const FAMILY = <<<'CODE'
function X_leaf($n) { for ($x = $i = 0; $i < $n; $i++) { $x += $i % 7; } return $x; }
function X_inner() { for ($i = 0; $i < 3; $i++) { yield X_leaf(9) + 1; } }
function X_middle() { yield from X_inner(); }
function X_outer() { yield from X_middle(); yield from new X_Range(); }
function X_compare($a, $b) { return X_weigh($a) <=> X_weigh($b); }
function X_weigh($n) { return strlen(HASH("$n")) + $n; }
function X_nap() { for ($x = $i = 0; $i < 200; $i++) { $x += $i % 3; } Fiber::suspend($x); }
function X_fiber() { while (true) { X_nap(); } }
function X_throw($n) { throw new LogicException("$n"); }
function X_doomed($n) { $local = new X_Object(); return $n; }
function X_drop($n) { $local = new X_Object(); return $n; }
class X_Object {
    function __get($name) { return $this->X_fetch(20); }
    function X_fetch($n) { for ($x = 0; $n--; ) { $x += $n * 0.5; } return $x; }
    function __call($name, $arguments) { for ($x = $i = 0; $i < 20; $i++) { $x ^= $i; } return $x; }
    function __destruct() { for ($x = $i = 0; $i < 20; $i++) { $x ^= $i; } }
}
class X_Range implements Iterator {
    private $at = 0;
    function rewind(): void {}
    function valid(): bool { return $this->at < 2; }
    function key(): int { return 0; }
    function current(): int { return 1; }
    function next(): void { for ($i = 0; $i < 20; $i++); $this->at++; }
}
function X_work($object, $fiber) {
    $sum = 0;
    foreach (X_outer() as $value) { $sum += $value; }
    $list = [3, 1, 2];
    usort($list, "X_compare");
    $sum += $object->absent + $object->missing();
    array_map("X_doomed", [1, 2]);
    $sum = X_drop($sum);
    try { X_throw($sum); } catch (LogicException) { $sum++; }
    if ($fiber) { $fiber->isStarted() ? $fiber->resume() : $fiber->start(); }
    return $sum;
}
CODE;

function cpu_seconds()
{
    $usage = getrusage();
    $microseconds = $usage["ru_utime.tv_usec"] + $usage["ru_stime.tv_usec"];
    return $usage["ru_utime.tv_sec"] + $usage["ru_stime.tv_sec"] + $microseconds / 1e6;
}

function take_turns($families, $seconds)
{
    foreach ($families as $name) {
        // Opcache and its JIT take files alone.
        if (!file_exists("$name.php")) {
            $words = ["X_" => "{$name}_", "HASH" => $name == "red" ? "md5" : "sha1"];
            file_put_contents("$name.php", "<?php\n" . strtr(FAMILY, $words));
        }
        require "./$name.php";
        $fiber = class_exists("Fiber") ? new Fiber("{$name}_fiber") : null;
        $turns[] = ["{$name}_work", new ("{$name}_Object")(), $fiber];
    }
    for ($end = cpu_seconds() + $seconds; cpu_seconds() < $end; ) {
        for ($i = 0; $i < 20; $i++) {
            foreach ($turns as [$work, $object, $fiber]) {
                $work($object, $fiber);
            }
        }
    }
}

if (PHP_SAPI == "cli") {
    take_turns(["red", "tan"], $argv[1]);
} else {
    take_turns([$_SERVER["FAMILY"]], $_SERVER["SECONDS"]);
    echo "done";
}
