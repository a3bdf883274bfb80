"""A Numba compiler that keeps LLVM from unrolling loops.

Ours work on lanes already, and most run only a few times. Unrolled, they are no faster, and they
take nearly twice as long to compile.
"""

from typing import Any

from numba.core import compiler, lowering, typed_passes
from numba.core.compiler_machinery import register_pass


class _CompactLower(lowering.Lower):
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.function.attributes.add("optsize")


@register_pass(mutates_CFG=True, analysis_only=False)
class _CompactLowering(typed_passes.NativeLowering):
    _name, lowering_class = "compact_lowering", _CompactLower


class CompactCompiler(compiler.Compiler):
    """Numba's own pipeline, with every function marked `optsize`."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_CompactLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
