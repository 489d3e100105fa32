%% Two families of short calls take turns on the same stacks, so that a stale word would be seen.
%% Each function has one caller. With "reload", their leaves are also loaded and purged by turns.
-module(restless).
-export([main/1]).

main([Kind, Seconds]) ->
    Leaves = [leaf(Name) || Kind == "reload", Name <- [red_made, tan_made]],
    {Used, _} = statistics(runtime),
    io:put_chars("ready\n"),
    [spawn(fun() -> work(N, #{}) end) || Leaves == [], N <- lists:seq(1, 4)],
    watch(Leaves, Used + 1000 * list_to_float(Seconds)).

watch(Leaves, End) ->
    case Leaves of
        [] -> receive after 50 -> ok end;
        [Red, Tan] -> red_loader(Red), tan_loader(Tan)
    end,
    case statistics(runtime) of
        {Used, _} when Used < End -> watch(Leaves, End);
        _ -> halt()
    end.

work(N, Map) ->
    {_, A} = red1(N, Map),
    {_, B} = tan1(N, Map),
    self() ! {A, B},
    receive {_, _} -> work((N + 1) band 1023, Map#{N band 63 => N}) end.

red1(N, Map) -> A = red2(N, Map), B = red2(N + 1, Map), C = red2(N + 2, Map), {[A, B], C}.
red2(N, Map) ->
    case N band 7 of
        0 -> {red3(N, Map)};
        1 -> A = red3(N, Map), B = red3(N, Map), {A, B, red3(N, Map)};
        2 -> try red3(throw, Map) catch throw:_ -> {red3(N, Map), N} end;
        3 -> [red3(N, Map) | N];
        4 -> catch red3(error, Map);
        5 -> {N bsl 70, red3(N, Map)};
        _ -> N
    end.
red3(throw, _) -> throw(red);
red3(error, Map) -> {ok, _} = maps:find(none, Map);
red3(N, Map) -> {red4(N, Map), N}.
red4(N, Map) when is_map_key(N, Map) -> <<N:16, (map_get(N, Map)):16>>;
red4(N, Map) -> {erlang:phash2(N), Map =:= #{1 => N}}.

tan1(N, Map) ->
    A = tan2(N), B = tan2(N + 1), C = tan2(N + 2), D = tan2(N + 3), E = tan2(N + 4),
    {Map, [A, B, C, D, E]}.
tan2(N) when N band 1 == 0 -> A = tan3(N), B = tan3(A), C = tan3(B), {A, B, C, tan3(C), N};
tan2(N) -> N / 3.
tan3(N) -> (tan4([N, N]) + N) band 255.
tan4(List) -> length(List) + byte_size(integer_to_binary(hd(List))).

red_loader(Code) -> {run(red_made, Code)}.
tan_loader(Code) -> {run(tan_made, Code)}.

run(Name, Code) ->
    {module, Name} = erlang:load_module(Name, Code),
    Name:spin(300000),
    erlang:delete_module(Name),
    erlang:purge_module(Name).

leaf(Name) ->
    Texts = [lists:concat(["-module(", Name, ")."]), "-export([spin/1]).",
             "spin(0) -> 0; spin(N) -> spin(N - 1)."],
    Forms = [Form || Text <- Texts, {ok, Words, _} <- [erl_scan:string(Text)],
                     {ok, Form} <- [erl_parse:parse_form(Words)]],
    {ok, Name, Code} = compile:forms(Forms),
    Code.
