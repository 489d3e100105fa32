"""Builds libunspool from the checkout that pip has cloned, and puts it inside the package."""

import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup  # type: ignore[import]
from setuptools.command.build_ext import build_ext  # type: ignore[import]

CHECKOUT = Path(__file__).resolve().parents[2]
LIBRARY = "libunspool.0.dylib" if sys.platform == "darwin" else "libunspool.so.0"


class BuildLibrary(build_ext):  # type: ignore[misc]
    def get_ext_filename(self, name: str) -> str:
        return str(Path(*name.split(".")).with_name(LIBRARY))

    def build_extension(self, extension: Extension) -> None:
        if not (CHECKOUT / "lib/libunspool.map").exists():
            sys.exit("libunspool's sources are missing: install from a whole checkout or archive")
        if not shutil.which("cmake"):
            sys.exit("building libunspool needs cmake and a C compiler: install them")
        folder = Path(self.build_temp).resolve()
        options = ["-DUNSPOOL_BUILD_TOOL=OFF", "-DUNSPOOL_INSTALL=OFF"]
        subprocess.run(["cmake", "-S", CHECKOUT, "-B", folder, *options], check=True)
        subprocess.run(["cmake", "--build", folder, "--target", "unspool"], check=True)

        destination = Path(self.get_ext_fullpath(extension.name))
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / "lib" / LIBRARY, destination)


setup(ext_modules=[Extension("unspool.libunspool", [])], cmdclass={"build_ext": BuildLibrary})
