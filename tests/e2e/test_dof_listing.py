"""`unspool probes` on DOF images, and on Mach-O files that hold them."""

import os
import random
import struct
from pathlib import Path

import macos
import pytest
from harness import PROGRAMS, UNSPOOL, run, tool
from probe_tools import listed


def images_of(case):
    run(PROGRAMS / "darwin-cases", case, env={**os.environ, "DOF_FOLDER": "."})
    return sorted(Path().glob("*.dof"), key=lambda path: int(path.stem))


def signatures(path):
    return {
        name: [argument["type"] for argument in probe["arguments"]]
        for name, probe in listed(path).items()
    }


@pytest.fixture
def image(scratch):
    return images_of("arguments")[0]


def assert_is_the_shop(path):
    found = signatures(path)
    assert found.keys() == {"shop:idle", "shop:item-sold"} and found["shop:idle"] == []
    assert found["shop:item-sold"][:3] == ["char *", "int32_t", "double"]


def test_an_image(image):
    assert_is_the_shop(image)


def test_an_image_of_many_providers(scratch):
    largest = max(images_of("small_providers_are_merged"), key=lambda path: path.stat().st_size)
    found = signatures(largest)
    assert len(found) > 250 and found["small7_:tick"] == ["int32_t"]


def test_a_universal_library(image):
    Path("dof.s").write_text(f'.section __TEXT,__dof_shop\n.byte 0\n.incbin "{image}"\n')
    macos.clang("arm64", "-c", "dof.s")
    macos.ld64("arm64", "-dylib", "dof.o", "-o", "plain.dylib")
    assert listed("plain.dylib") == {}

    # Only Apple's linker gives a section the type of DOF. It does not align it either.
    library = bytearray(Path("plain.dylib").read_bytes())
    header = library.index(b"__dof_shop")
    size, offset = struct.unpack_from("<QI", library, header + 40)
    struct.pack_into("<QI", library, header + 40, size - 1, offset + 1)
    library[header + 64] = 0xF
    Path("thin.dylib").write_bytes(library)
    run(tool("llvm-lipo-14"), "-create", "thin.dylib", "-output", "universal.dylib")
    assert_is_the_shop("thin.dylib")
    assert_is_the_shop("universal.dylib")

    Path("cut.dylib").write_bytes(library[: offset + 100])
    assert "cut short" in run(UNSPOOL, "probes", "cut.dylib", status=1).stderr


def test_damage_is_reported_in_one_line(image):
    whole = image.read_bytes()
    for size, message in [(20, "without a whole header"), (len(whole) - 1, "cut short")]:
        image.write_bytes(whole[:size])
        assert message in run(UNSPOOL, "probes", image, status=1).stderr

    generator, refused = random.Random(1), 0
    for _ in range(150):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[generator.randrange(len(whole))] = generator.choice([0, 1, 0x1B, 0x7F, 0xFF])
        image.write_bytes(damaged)
        result = run(UNSPOOL, "probes", image, status=None)
        assert result.returncode in (0, 1) and "\x1b" not in result.stdout
        assert result.returncode == 0 or result.stderr.count("\n") == 1
        refused += result.returncode
    assert refused > 10
