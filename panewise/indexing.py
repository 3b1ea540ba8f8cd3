"""A numba compiler under which a computed array index is never negative.

numba lets every signed index count from the end, which costs three instructions and a register at each access.
Constant indices and slices keep their usual meaning, and bounds checking catches an index that is negative after all.
"""

from typing import Any

from numba.core import compiler, compiler_machinery, ir, typed_passes, types

_types: Any = types
_compiler: Any = compiler
_machinery: Any = compiler_machinery


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return _types.Tuple([_unsigned(part) for part in _types.unliteral(index)])
    return types.uintp if isinstance(index, types.Integer) else index


def _has_negative_constant(state: Any, index: Any) -> bool:
    tuples = [value for value in state.func_ir._definitions[index.name] if getattr(value, "op", None) == "build_tuple"]
    return any(getattr(state.typemap[part.name], "literal_value", 0) < 0 for value in tuples for part in value.items)


class _UnsignedIndices(_machinery.FunctionPass):  # type: ignore[misc]
    _name = "unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for access, signature in list(state.calltypes.items()):
            indexed = isinstance(access, ir.SetItem) or getattr(access, "op", None) == "getitem"
            if (
                indexed
                and isinstance(signature.args[0], types.Array)
                and not _has_negative_constant(state, access.index)
            ):
                array, index, *value = signature.args
                del state.calltypes[access]
                state.calltypes[access] = signature.replace(args=(array, _unsigned(index), *value))
        return True


_machinery.register_pass(mutates_CFG=False, analysis_only=False)(_UnsignedIndices)


class Compiler(_compiler.CompilerBase):  # type: ignore[misc]
    """The usual passes, and one that changes the types of indices."""

    def define_pipelines(self) -> list[Any]:
        passes = _compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_UnsignedIndices, typed_passes.NoPythonSupportedFeatureValidation)
        passes.finalize()
        return [passes]
