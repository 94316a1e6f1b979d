"""Dot products of small whole numbers in SIMD, which LLVM does not find in a plain loop."""

from __future__ import annotations

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

VECTOR = 16
BLOCK_ROWS, BLOCK_COLUMNS = 4, 2
"""Eight sums, and the six vectors that feed them, fit in sixteen registers."""


@intrinsic
def dot_products(typing: Any, left: Any, right: Any, out: Any, row: Any, column: Any) -> Any:
    """Fill a block of the int32 `left @ right.T`, from `out[row, column]` on.

    All three are C-contiguous. `left` and `right` are int16 or int8, and a whole number of vectors wide.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = [
            context.make_array(kind)(context, builder, x)
            for kind, x in zip(signature.args[:3], arguments, strict=False)
        ]
        size, word = arguments[3].type, ir.IntType(32)
        wide, sum_type = ir.VectorType(word, VECTOR), ir.VectorType(word, VECTOR // 2)

        def pointer(array: int, first: Any, step: int, at: Any) -> Any:
            width = builder.extract_value(arrays[array].shape, 1)
            return builder.gep(
                arrays[array].data, [builder.add(builder.mul(builder.add(first, size(step)), width), at)]
            )

        def load(array: int, step: int, at: Any) -> Any:
            kind = ir.VectorType(context.get_data_type(signature.args[array].dtype), VECTOR)
            address = builder.bitcast(pointer(array, arguments[3 + array], step, at), kind.as_pointer())
            return builder.sext(builder.load(address, align=1), wide)

        places = list(product(range(BLOCK_ROWS), range(BLOCK_COLUMNS)))
        sums = {place: cgutils.alloca_once_value(builder, sum_type(None)) for place in places}
        with cgutils.for_range_slice(builder, size(0), builder.extract_value(arrays[0].shape, 1), size(VECTOR)) as (
            at,
            _,
        ):
            rows, columns = [load(0, n, at) for n in range(BLOCK_ROWS)], [load(1, n, at) for n in range(BLOCK_COLUMNS)]
            for (i, j), total in sums.items():
                # A product whose even and odd elements are then added is one instruction, such as x86's pmaddwd.
                terms = builder.mul(rows[i], columns[j])
                even, odd = (builder.shuffle_vector(terms, terms, sum_type(list(range(n, VECTOR, 2)))) for n in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        add_up = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(word, [sum_type]), "llvm.vector.reduce.add.v8i32"
        )
        for (i, j), total in sums.items():
            target = pointer(2, arguments[3], i, builder.add(arguments[4], size(j)))
            builder.store(builder.call(add_up, [builder.load(total)]), target)

    return types.void(left, right, out, types.intp, types.intp), generate
