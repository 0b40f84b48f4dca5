"""The compiled extensions. Everything else is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Loops vectorise only at -O3. Fused multiply-adds would make a seed's result depend on the CPU.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=[str(source.parent)],
        extra_compile_args=FLAGS,
        depends=["setup.py", *map(str, source.parent.glob("*.h"))],
    )
    for source in sorted(Path("nde_inspect").rglob("*.pyx"))
]
setup(ext_modules=cythonize(extensions, compiler_directives=DIRECTIVES, build_dir="build"))
