%% Spends its time in a known chain of calls. Takes a kind of work, and the seconds of CPU to use.
-module(chain).
-export([main/1]).

main([Kind, Seconds]) ->
    {Used, _} = statistics(runtime),
    Work = work(list_to_atom(Kind)),
    io:put_chars("ready\n"),
    repeat(Work, Used + 1000 * number(Seconds)),
    halt().

number(Text) ->
    try list_to_float(Text) catch error:badarg -> list_to_integer(Text) end.

repeat(Work, End) ->
    level1(Work),
    case statistics(runtime) of
        {Used, _} when Used < End -> repeat(Work, End);
        _ -> done
    end.

%% None of these is a tail call.
level1(Work) -> {level2(Work)}.
level2(Work) -> {level3(Work)}.
level3(Work) -> {level4(Work, 1)}.

level4(0, X) -> X;
level4(N, X) when is_integer(N) -> level4(N - 1, (X * 31 + N) band 16#ffffff); % the loop
level4(Work, _) -> {Work()}.

work(plain) ->
    1000000;
work(bif) ->
    Term = lists:seq(1, 1000),
    fun() -> hash(Term, 200) end;
work(nif) ->
    Bytes = << <<(N * N):32>> || N <- lists:seq(1, 50000) >>,
    fun() -> {zlib:compress(Bytes)} end;
work(dirty_nif) ->
    {ok, File} = file:open("/dev/urandom", [read, raw, binary]),
    Hash = work(bif), % since the clock leaves out time in the kernel
    fun() -> {file:read(File, 200000), Hash()} end;
work(gc) ->
    put(kept, lists:seq(1, 5000)),
    fun() -> collect(50) end;
work(dirty_gc) ->
    put(kept, lists:seq(1, 500000)), % so large a heap is collected on a dirty scheduler
    fun() -> collect(2) end;
work(deep) ->
    fun() -> down(5000) end.

hash(_, 0) -> done;
hash(Term, N) -> put(hash, erlang:phash2(Term)), hash(Term, N - 1).

collect(0) -> done;
collect(N) -> garbage_collect(), collect(N - 1).

down(1) -> {hash(lists:seq(1, 1000), 200)};
down(N) -> {down(N - 1)}.
