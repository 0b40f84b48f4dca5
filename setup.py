"""The compiled extensions. Everything else is in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Loops vectorise only at -O3, and only if floats may not trap and indices may not wrap, as Python's own
# flags let them. Fused multiply-adds would make a seed's result depend on the CPU.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv", "-fstrict-overflow"]
FLAGS += ["-ffp-contract=off"]
DIRECTIVES = {"language_level": 3, "cdivision": True, "auto_pickle": False}

# Clang ships without OpenMP. Built without it, the search runs on one thread, to the same result.
compiler = os.environ.get("CC") or sysconfig.get_config_var("CC") or ""
GCC = sys.platform == "linux" and "clang" not in compiler
OPENMP = ["-fopenmp"] if GCC else []
if GCC:  # three of whose passes turn short vector loops into a slower memset, or into scalar code
    FLAGS += ["-fno-tree-loop-distribute-patterns", "-fno-loop-unroll-and-jam", "-fdisable-tree-cunrolli"]
HEADERS = Path("nde_inspect/clustering")

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=[str(HEADERS)],
        libraries=["m"] if GCC else [],  # or glibc serves its old, slower powf
        extra_compile_args=FLAGS + OPENMP,
        extra_link_args=OPENMP,
        depends=["setup.py", *map(str, HEADERS.glob("*.h"))],
    )
    for source in sorted(Path("nde_inspect").rglob("*.pyx"))
]
setup(
    ext_modules=cythonize(extensions, compiler_directives=DIRECTIVES, build_dir="build"),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
