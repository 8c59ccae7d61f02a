"""Run a mixed-precision graph on the CPU with real FP16 rounding and overflow.

ONNX Runtime computes FP16 nodes in FP32 there and drops the casts between them, which hides both. This rewrites
the graph to FP32 with a round trip through FP16 after every FP16 result.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT


def with_rounding(mixed: onnx.ModelProto) -> bytes:
    """To be run without graph optimisation."""
    model = onnx.shape_inference.infer_shapes(mixed)
    graph = model.graph
    halves = {value.name for value in graph.value_info if value.type.tensor_type.elem_type == HALF}
    constants = [attribute.t for node in graph.node for attribute in node.attribute if attribute.HasField("t")]
    for tensor in (*graph.initializer, *constants):
        if tensor.data_type == HALF:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    nodes = []
    for node in graph.node:
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i == HALF:
                attribute.i = FLOAT
        nodes.append(node)
        for index, name in enumerate(node.output):
            if name in halves:
                node.output[index] = f"{name}/exact"
                nodes.append(helper.make_node("Cast", [f"{name}/exact"], [f"{name}/half"], to=HALF))
                nodes.append(helper.make_node("Cast", [f"{name}/half"], [name], to=FLOAT))
    rounded = helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    return helper.make_model(rounded, opset_imports=model.opset_import, ir_version=model.ir_version).SerializeToString()
