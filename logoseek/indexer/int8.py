"""A pretrained transformer's layers as an ONNX Runtime graph with 8-bit weights, made straight from its safetensors.

It needs no PyTorch and no export, and on a CPU it is nearly twice as fast as float32.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from logoseek.runtime.threads import cores

Weights = Callable[[str], np.ndarray]
"""From a name under the tower, such as `encoder.layers.0.mlp.fc1.bias`, to the tensor."""

LARGEST_WEIGHT = 63
"""Seven bits, since a processor without VNNI adds two products in 16 bits, and would saturate."""
EPSILON = 1e-6
CONTRIB = "com.microsoft"


class Int8Layers:
    """Pre-norm encoder layers with tanh GELU, and the norm after them. Any number of threads may call it."""

    def __init__(self, weights: Weights, layers: int, heads: int, last_norm: str) -> None:
        import onnxruntime

        graph, x = _Graph(weights), "tokens"
        for layer in range(layers):
            name = f"encoder.layers.{layer}"
            projections = (f"{name}.self_attn.{each}_proj" for each in "qkv")
            together = graph.linear(graph.norm(x, f"{name}.layer_norm1"), *projections)
            apart = graph.nodes("Split", [together], 3, axis=2)
            attended = graph.node("MultiHeadAttention", *apart, "", "", "bias", num_heads=heads, domain=CONTRIB)
            x = graph.node("Add", x, graph.linear(attended, f"{name}.self_attn.out_proj"))
            wide = graph.linear(graph.norm(x, f"{name}.layer_norm2"), f"{name}.mlp.fc1")
            x = graph.node("Add", x, graph.linear(graph.node("FastGelu", wide, domain=CONTRIB), f"{name}.mlp.fc2"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = cores(), 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = graph.model(graph.norm(x, last_norm))
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def __call__(self, tokens: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(n, width) float32 in and out. Each token is attended to as if it stood there `counts` times."""
        bias = np.tile(np.log(counts, dtype=np.float32), (1, 1, len(tokens), 1))
        return self._session.run(None, {"tokens": tokens[None], "bias": bias})[0][0]


class _Graph:
    def __init__(self, weights: Weights) -> None:
        from onnx import helper

        self._weights, self._helper = weights, helper
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.nodes(kind, list(inputs), 1, **attributes)[0]

    def nodes(self, kind: str, inputs: list[str | np.ndarray], count: int, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"value {len(self._nodes)}.{n}" for n in range(count)]
        self._nodes.append(self._helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def norm(self, x: str, name: str) -> str:
        scale, shift = self._weights(f"{name}.weight"), self._weights(f"{name}.bias")
        return self.node("LayerNormalization", x, scale, shift, epsilon=EPSILON)

    def linear(self, x: str, *names: str) -> str:
        """Layers side by side. Each token is scaled on its own, so that a few huge ones do not coarsen the rest."""
        weight, bias = (np.concatenate([self._weights(f"{n}.{kind}") for n in names]) for kind in ("weight", "bias"))
        steps = np.abs(weight).max(1).clip(EPSILON) / LARGEST_WEIGHT
        rounded = np.rint(weight / steps[:, None]).astype(np.int8).T
        size = self.node("Max", self.node("ReduceMax", self.node("Abs", x), axes=[-1]), np.array(EPSILON, np.float32))
        product = self.node("DynamicQuantizeMatMul", self.node("Div", x, size), rounded, steps, domain=CONTRIB)
        return self.node("Add", self.node("Mul", product, size), bias)

    def model(self, output: str) -> bytes:
        from onnx import TensorProto

        helper = self._helper
        tokens, bias, result = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in (("tokens", [1, "n", "width"]), ("bias", [1, 1, "n", "n"]), (output, None))
        )
        graph = helper.make_graph(self._nodes, "encoder", [tokens, bias], [result], self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=10).SerializeToString()

    def _constant(self, array: np.ndarray) -> str:
        from onnx import numpy_helper

        self._constants.append(numpy_helper.from_array(array.copy(order="C"), f"constant {len(self._constants)}"))
        return self._constants[-1].name
