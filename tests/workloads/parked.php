<?php
// Makes a call of every kind, prints PHP's own backtrace from the innermost, and waits there.

namespace App;

function park()
{
    echo json_encode(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)), "\n";
    fgets(STDIN);
}

function inner()
{
    yield eval("\App\park();");
}

function outer()
{
    yield from inner();
}

trait Walks
{
    static function größe()
    {
        outer()->current();
    }
}

class Walker
{
    use Walks;

    function __get($name)
    {
        $this->absent();
    }

    function __call($name, $arguments)
    {
        static::größe();
    }

    function __destruct()
    {
        $list = [1, 2];
        usort($list, fn ($a, $b) => $this->absent);
    }
}

function drop()
{
    new Walker();
}

drop();
