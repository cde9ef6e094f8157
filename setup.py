"""Builds the compiled kernels where it can. Without them the package runs on NumPy alone."""

import os
import shutil
from glob import glob

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

FOLDER = "skdeepstream/_kernels/native"
KERNELS = Extension(
    "skdeepstream._kernels.native._compiled",
    [f"{FOLDER}/kernels.c"],
    include_dirs=[FOLDER],
    depends=sorted(glob(f"{FOLDER}/*.h") + glob(f"{FOLDER}/*.pxi") + glob(f"{FOLDER}/*.pyx")),
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
    # The last two let square roots and comparisons vectorise. NaN keeps its meaning.
    extra_compile_args=["-g0", "-O3", "-fno-math-errno", "-fno-trapping-math"],
    optional=True,
)


class BuildKernels(build_ext):
    """Runs Cython only when there is something to build, and a compiler to build it with."""

    def build_extension(self, extension):
        # The kernels use the vector types of GCC and Clang, which Microsoft's compiler lacks.
        if self.compiler.compiler_type != "unix" or not shutil.which(self.compiler.compiler_so[0]):
            return self.warn("found no GCC or Clang, so skdeepstream will run on NumPy alone")
        try:
            import numpy
            from Cython.Compiler.Main import compile as translate
        except ImportError as error:  # only in a build without isolation
            return self.warn(f"{error}, so skdeepstream will run on NumPy alone")
        self.mkpath(self.build_temp)
        generated = os.path.join(self.build_temp, "_compiled.c")
        if translate(f"{FOLDER}/_compiled.pyx", output_file=generated).num_errors:
            return self.warn("Cython failed, so skdeepstream will run on NumPy alone")
        extension.sources = [generated, f"{FOLDER}/kernels.c"]
        extension.include_dirs.append(numpy.get_include())
        return super().build_extension(extension)


setup(ext_modules=[KERNELS], cmdclass={"build_ext": BuildKernels})
