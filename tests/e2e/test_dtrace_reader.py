"""How `unspool dtrace` reads provider definitions and its flags.

The darwin header shows all that was read, since Apple's symbols spell out every type.
"""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, UNSPOOL, run

pytestmark = pytest.mark.usefixtures("scratch")

JULIA = "provider julia { probe compile__start(); probe compile__end(char *); };\n"


def header(text, *flags):
    Path("probes.d").write_bytes(text if isinstance(text, bytes) else text.encode())
    run(UNSPOOL, "dtrace", "-h", "--target", "darwin", "-s", "probes.d", *flags)
    return Path("probes.h").read_text()


def decoded(symbol, skip):
    return [bytes.fromhex(part).decode() for part in symbol.split("$")[skip:]]


def probes(text, *flags):
    symbols = re.findall(r"extern void (__dtrace_probe\S*?)\(", header(text, *flags))
    return {":".join(symbol.split("$")[1:3]): decoded(symbol, 4) for symbol in symbols}


def test_apples_names():
    text = header(JULIA)
    for expected in [
        "#define JULIA_COMPILE_START() ",
        "#define JULIA_COMPILE_END(arg0) ",
        "#define JULIA_COMPILE_END_ENABLED() ",
        "extern void __dtrace_probe$julia$compile__start$v1(void);",
        "extern void __dtrace_probe$julia$compile__end$v1$63686172202a(const char *);",
        "extern int __dtrace_isenabled$julia$compile__end$v1(void);",
        '"___dtrace_stability$julia$v1$1_1_0_1_1_0_1_1_0_1_1_0_1_1_0"',
        '"___dtrace_typedefs$julia$v2"',
    ]:
        assert expected in text


@pytest.mark.parametrize(
    "written, in_symbol, in_prototype",
    [
        ("const char *name", "char *", "const char *"),
        ("char const*const", "char *", "const char *"),
        ("const char **argv", "char **", "char **"),
        ("char *argv[]", "char *[0]", "char *[]"),
        ("uint8_t id[16]", "uint8_t [16]", "uint8_t [16]"),
        ("unsigned", "unsigned", "unsigned"),
        ("int unsigned count", "unsigned int", "unsigned int"),
        ("long unsigned int", "unsigned long", "unsigned long"),
        ("long long int", "long long", "long long"),
        ("signed short int s", "signed short", "signed short"),
        ("volatile struct item *", "struct item *", "const struct item *"),
        ("union unseen *", "struct unseen *", "const union unseen *"),
        ("union seen *", "union seen *", "const union seen *"),
        ("void (*callback)(int, char *)", "int (*)()", "int (*)()"),
        ("handle_t", "handle_t", "handle_t"),
        ("handle_t *", "handle_t *", "const handle_t *"),
        ("uint_t flags", "uint_t", "unsigned int"),
        ("_Bool", "_Bool", "bool"),
    ],
)
def test_types_are_spelled_as_apple_spells_them(written, in_symbol, in_prototype):
    text = f"union seen {{ int a; }}; typedef void *handle_t; provider p {{ probe q({written}); }};"
    assert f"$p$q$v1${in_symbol.encode().hex()}({in_prototype});" in header(text)


def test_only_typedefs_that_dtrace_lacks_are_listed():
    text = header(
        "typedef struct { int a, b[2]; } pair_t, *pair_ref; typedef int unused_t;\n"
        "provider p { probe a(pair_t *, size_t, Undeclared); probe b(pair_ref, pair_t **); };"
    )
    (symbol,) = re.findall(r'"(___dtrace_typedefs.*)"', text)
    assert decoded(symbol, 3) == ["pair_t", "Undeclared", "pair_ref"]


def test_attributes():
    text = header(
        JULIA + "#pragma D attributes Evolving/Evolving/Common provider julia provider\n"
        "#pragma D attributes private/Obsolete/ISA provider julia function /* why */\n"
        "  #  pragma D attributes Unstable \\\n provider julia args\n"
        '#pragma ident "probes.d"\n#pragma D option quiet'
    )
    assert '"___dtrace_stability$julia$v1$5_5_5_1_1_0_1_2_4_1_1_0_4_7_5"' in text


@pytest.mark.parametrize("flags", [[], ["-C"]])
@pytest.mark.parametrize(
    "saved",
    [
        JULIA.replace("; ", ";\r\n").encode(),
        JULIA.replace("; ", "; // a comment\r").encode(),
        b"\xef\xbb\xbf" + JULIA.encode(),
        JULIA.replace(" ", "\u00a0").encode(),
        b"#!/usr/sbin/dtrace -s\n" + JULIA.encode(),
        b"/* Andr\xe9's, in Latin-1: provider no { */" + JULIA.encode(),
        b"provider\tjulia\n{\nprobe compile__start (void);;\nprobe compile__end(\nchar\n*name\n);}",
        JULIA.replace("; probe", "; }; provider julia { probe").encode(),
    ],
)
def test_files_as_people_save_them(saved, flags):
    assert header(saved, *flags) == header(JULIA)


def test_several_providers_and_what_lies_between_them():
    text = """
        typedef struct { string host; } conninfo_t;
        struct request;
        enum state { IDLE = 1 << 2, BUSY };
        inline int LIMIT = 4;
        translator conninfo_t < struct request *r > { host = "}"; };
        provider web { probe accept(struct request *r, int fd) : (conninfo_t *r, int fd); };
        provider linux { probe boot(enum state unix); };
    """
    expected = {"web:accept": ["struct request *", "int"], "linux:boot": ["enum state"]}
    assert probes(text) == probes(text, "-C") == expected


CONDITIONAL = """
#define Oid unsigned int
provider db {
#if defined(WIDE) && WIDE > 1
    probe row(Oid, long);
#else
    probe row(Oid);
#endif
};
"""


@pytest.mark.parametrize("preprocess", [[], ["-C"]])
def test_macros_and_conditions_are_obeyed(preprocess):
    assert probes(CONDITIONAL, *preprocess) == {"db:row": ["unsigned int"]}
    assert probes(CONDITIONAL, *preprocess, "-DWIDE=2") == {"db:row": ["unsigned int", "long"]}
    assert probes(CONDITIONAL, *preprocess, "-D", "WIDE=2", "-UWIDE") == {
        "db:row": ["unsigned int"]
    }


def test_includes_are_followed_with_c():
    Path("include").mkdir()
    Path("include/types.h").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n#include <stdint.h>\n#include <pthread.h>\n"
        "#define Count uint32_t\nstatic inline int f(void) { return 1; }\n"
    )
    Path("more.d").write_text("provider more { probe it(); };")
    text = '#include "types.h"\n#include "more.d"\nprovider p { probe q(Count, FILE *); };'
    assert probes(text, "-C", "-Iinclude") == {"more:it": [], "p:q": ["uint32_t", "FILE *"]}
    assert probes(text) == {"p:q": ["Count", "FILE *"]}
    assert "more.d" in run(UNSPOOL, "dtrace", "-h", "-s", "probes.d").stderr


@pytest.mark.parametrize("flags", [[], ["-C"]])
@pytest.mark.parametrize(
    "text, message",
    [
        ("provider p {\n  probe a(int)\n  probe b();\n};", "3:3: expected `;` after the probe"),
        ("provider p {\n\tprobe   /* é */  a-b();\n};", "2:20: expected `(`, or `__` for a hyphen"),
        ("provder p { probe a(); };", "1:1: expected `provider` or a type's definition"),
        ("provider p { probe a(int,); };", "1:26: expected a type, but found `)`"),
        ("provider p { probe a(int x   int y); };", "1:30: expected `,` or `)`, but found `int`"),
        ("provider p { probe a(short long); };", "1:22: expected a type, but `short long`"),
        ("provider p { probe a(int, void); };", "1:27: expected a type with a value"),
        ("provider p { probe a(int, ...); };", "1:27: expected a type, but found `.`"),
        ("provider p { probe a();", "1:24: expected `probe` or `}`, but found the end"),
        ("provider p {\n probe a(); /* open\n};", "2:13: expected `*/`"),
        ("provider p { probe a(); probe a(int); };", "1:31: expected a new name"),
        ("provider p { probe a__b(); probe a_b(); };", "1:34: expected a new name"),
        ("provider p { probe a(); probe a__enabled(); };", "1:31: expected a new name"),
        ("struct s { int a;\nprovider p { probe a(); };", "1:10: expected `}` to close"),
        ("struct s\nprovider p { probe a(); };", "2:1: expected `;`"),
        ("#define T int\nprovider p { probe a(T   x,  T   y  z); };", "2:37: expected `,` or `)`"),
        ("provider p {};\n#pragma D attributes  Firm provider p name", "2:23: expected one of Int"),
        ("provider p {};\n#pragma D attributes Stable provider p all", "2:40: expected one of pro"),
        ("provider p { probe a(struct s); };", "1:22: expected a number or a pointer"),
        ("provider p { probe a(" + "int," * 12 + "int); };", "1:70: expected at most 12"),
        ("provider café {};", "1:13: expected `{`, but found the character U+00E9"),
        (
            "#define T int\nprovider p { probe a(T é); };",
            "2:24: expected `,` or `)`, but found the",
        ),
        ("/* nothing */", "1:14: expected `provider`"),
        ("provider p {};\n#error no probes here", "2:2: error: #error no probes here"),
    ],
)
def test_an_error_gives_its_place_and_leaves_the_output_alone(text, message, flags):
    Path("bad.d").write_text(text)
    Path("bad.h").write_text("before")
    result = run(UNSPOOL, "dtrace", "-h", "-s", "bad.d", *flags, status=1)
    assert result.stderr.startswith(f"unspool: bad.d:{message}") and result.stderr.count("\n") == 1
    assert sorted(os.listdir()) == ["bad.d", "bad.h"] and Path("bad.h").read_text() == "before"


@pytest.mark.parametrize(
    "saved, message",
    [
        (JULIA.encode("utf-16"), "save it as UTF-8"),
        (b"provider lua5 {};", "1:10: expected a name that does not end with a digit"),
        (b"provider " + b"p" * 54 + b" {};", "1:10: expected a name of at most 53 bytes"),
        (b"provider p { probe " + b"q" * 64 + b"(); };", "1:20: expected a name of at most 63"),
    ],
)
def test_what_cannot_work_on_macos_is_explained(saved, message):
    Path("bad.d").write_bytes(saved)
    result = run(UNSPOOL, "dtrace", "-h", "--target=darwin", "-s", "bad.d", status=1)
    assert message in result.stderr and not Path("bad.h").exists()


def test_it_answers_to_the_name_dtrace_with_the_flags_of_build_systems():
    Path("sub").mkdir()
    Path("sub/julia.d").write_text(JULIA)
    dtrace = BUILD / "libexec/unspool/dtrace"
    result = run(dtrace, "-64", "-xnolibs", "-fPIC", "-arch", "arm64", "-Chs", "sub/julia.d")
    assert result.stdout + result.stderr == "" and "stapsdt" in Path("julia.h").read_text()
    assert "JULIA_COMPILE_END" in run(dtrace, "-h", "-o", "/dev/stdout", "-ssub/julia.d").stdout
    assert "--target runtime" in run(dtrace, "-h", "-x", "lazyload", "-s", "sub/julia.d").stderr


@pytest.mark.parametrize(
    "flags, message",
    [
        ("-s p.d", "either -h"),
        ("-h -G -s p.d", "either -h"),
        ("-h", "-s FILE.d"),
        ("-h -s", "-s needs a value"),
        ("-h -s p.d --target solaris", "linux, darwin or runtime"),
        ("-h -s p.d -xstrip", "no option -xstrip"),
        ("-l", "no option -l"),
    ],
)
def test_misuse(flags, message):
    assert message in run(UNSPOOL, "dtrace", *flags.split(), status=2).stderr
