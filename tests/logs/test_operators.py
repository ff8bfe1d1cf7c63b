"""Operators and causes. The errors are written to each backend's wording, with made-up values."""

import pytest

from router.model.failure import Kind
from router.parse.finding import Error, finding
from tests.logs.reading import EXIT, only, read, traceback

EDGE = "<EdgeOpOverload: aten.erf.default>: schema = aten::erf(Tensor self) -> Tensor"
ERF = "aten.erf.default"
ERRORS = [
    (f"Unknown operator {EDGE} for TOSA : TOSA-1.0+INT", [ERF]),
    (f"Node aten_erf_default with op {EDGE} was not decomposed or delegated.", [ERF]),
    (f"Unable to get decomposition for op {EDGE}", [ERF]),
    (f"Found unexpected aten op '{ERF}'. Run this pass later.", [ERF]),
    (f"{ERF}: Expected number of input(s) to be [1], got 2", [ERF]),
    (f"No {ERF} NodeVisitor registered for TOSA-1.0+FP", [ERF]),
    ("Unsupported dtype torch.int64 for RESCALE", ["RESCALE"]),
    ("Expected TOSA op CONV2D but it was not found.", ["CONV2D"]),
    (f"For aten_erf_default, call_function:{ERF} is not supported in Qnn Delegate", [ERF]),
    (f"{ERF} is not supported in ENN Delegate", [ERF]),
    (f"CoreML does not support the op {ERF}, but you have set lower_full_graph=True", [ERF]),
    (f"Cannot skip {ERF} because lower_full_graph is True.", [ERF]),
    ("Unsupported fx node aten_erf_default, kind erf", ["erf"]),
    (f"[Code.NOT_IMPLEMENTED] - Converter for '{ERF}' not implemented!", [ERF]),
    (
        "Unsupported input types for cadence::quantized_add: (int8, int16)",
        ["cadence::quantized_add"],
    ),
    ("Could not find operator with name et_vk.prepack.default", ["et_vk.prepack.default"]),
    (f"WebGPU backend: unsupported op: {ERF}", [ERF]),
    (f"No conversion rule found for operations: {ERF}, aten.i0.default", [ERF, "aten.i0.default"]),
    (
        "Method forward missing fallback kernels (2 total):\n  - at::_ops::erf::call\n"
        "  - aoti_torch_cuda_tan\nPlease add them to the AOTI backend.",
        ["at::_ops::erf::call", "aoti_torch_cuda_tan"],
    ),
    ("Missing out variants: {'my_ops::mul3', 'aten::erf'}", ["my_ops::mul3", "aten::erf"]),
    (f"\nOperator torch._ops.{ERF} is not in Core ATen opset.\n1. Use aten.tan.default", [ERF]),
    (f"These take mismatched dtypes:\n\nOperator: {EDGE} with args: {{}}", [ERF]),
    (f'Expected to not find "torch.ops.{ERF}" but found it\nx = torch.ops.aten.tan.default', [ERF]),
    ("kernel 'my_ops::mul3.out' not found.", ["my_ops::mul3.out"]),
    ("KernelCall failed at instruction 0:3 in operator aten::erf.out: 0x12", ["aten::erf.out"]),
    ("assert failed (false): Unhandled dtype Half for erf.out", ["erf.out"]),
    (f"Operator is not supported: {ERF}. Supported ops: aten.tan.default", [ERF]),
    (f"MLX cannot lower these:\n  {ERF}", [ERF]),
    ("operator torchvision::nms does not exist", ["torchvision::nms"]),
    ("Node (/head/Add) Op (Add) [ShapeInferenceError] Incompatible dimensions", ["Add"]),
    ("Failed to find kernel for com.shop.Gelu(1) (node Gelu_3)", ["com.shop.Gelu"]),
    ("Exporting the operator 'aten::erf' to ONNX opset version 9 is not supported", ["aten::erf"]),
    ("No ONNX function found for <OpOverload(op='aten.erf', overload='out')>", ["aten.erf"]),
    ("custom op 'shop.discount' is unknown", ["shop.discount"]),
    ("The following operators are not supported for frontend ONNX: Erf, Tan", ["Erf", "Tan"]),
    ("Operator Erf is not supported for frontend Keras.", ["Erf"]),
    ("The following operators are not implemented: ['aten::erf']", ["aten::erf"]),
    ("Unsupported function types ['erf.default', 'tan.default']", ["erf.default", "tan.default"]),
    ("Unsupported function type erf.default", ["erf.default"]),
    ("Unimplemented primitive in Pallas TPU lowering: erf. Please file an issue", ["erf"]),
    ("No registered 'Erf' OpKernel for XLA_GPU_JIT devices", ["Erf"]),
    ("Didn't find op for builtin opcode 'TANH' version '9'", ["TANH"]),
    ("Node number 3 (CONV_2D) failed to invoke.", ["CONV_2D"]),
    ("Node CONV_2D (number 3) failed to prepare with status 1", ["CONV_2D"]),
    ("Some ops are not supported:\nTF Select ops: Erf, Tan", ["Erf", "Tan"]),
    ('[TRT] While parsing node number 7 [Erf -> "out"]:', ["Erf"]),
    ("In node 7 with name: /head/Erf and operator: Erf (checkFallback): no plugin", ["Erf"]),
    ("[E] [TRT] No importer registered for op: Erf", ["Erf"]),
    ("-- Conversion is failed for: Erf-13, Tan-7", ["Erf", "Tan"]),
    ("OpenVINO does not support the following ONNX operations: Erf", ["Erf"]),
    ("Unsupported operation of type: Erf name: head", ["Erf"]),
    ("CPU plug-in doesn't support If operation with dynamic rank. Operation name: a", ["If"]),
    ("Operation: head of type Erf(opset1) is not supported", ["Erf"]),
    ("While validating node 'opset1::Reshape head (a[0]:f32[2]) -> (f32[3])':", ["Reshape"]),
    ("ggml_vulkan: Error: Missing op: CPY for f32 to q4_0", ["CPY"]),
    ("ggml_metal_encode_node: error: unsupported op 'PAD'", ["PAD"]),
    ("op not supported node_3 (PAD)", ["PAD"]),
    ("tensor (k) in a buffer (Metal) that cannot run the operation (CPY)", ["CPY"]),
    (
        "failed to legalize operation 'torch.operator' that was explicitly marked illegal: "
        '%0 = "torch.operator"(%arg0) <{name = "onnx.Erf"}>',
        ["onnx.Erf"],
    ),
    ("Failed to get registration from op code TANH", ["TANH"]),
    ("getPluginCreator could not find plugin: Erf version: 1", ["Erf"]),
    ("No translator found for Erf node.", ["Erf"]),
    ("Unsupported operations: none of these are allowed here", []),
    (f"Output 0 differs\n  Try {ERF} instead", []),
    ("No module named 'torchao.quantization.pt2e'", []),
    ("cannot import name 'x' from 'executorch.backends.cortex_m.passes'", []),
    ("call_module is not supported in XNNPACK", []),
    ('Expected to find "def forward" but did not find it', []),
    (f"Output 0 differs\n    %erf : [num_users=1] = call_function[target=torch.ops.{ERF}]", []),
]


@pytest.mark.parametrize(("message", "operators"), ERRORS)
def test_an_error_names_its_operators_wherever_it_is_printed(message, operators):
    assert list(finding(Kind.TEST, Error(message, "RuntimeError")).operators) == operators
    raised = f"RuntimeError: {message}"
    for log in (raised, traceback(raised), f"FAILED t/test_a.py::test_b - {raised}"):
        assert list(only(f"{log}\n{EXIT}").operators) == operators


@pytest.mark.parametrize(
    "line",
    [
        f"[QNN Partitioner Op Support]: {ERF} | False",
        f"INFO:root:[Vulkan Partitioner] Due to [no operator implementation], skipping {ERF}",
        f"WARNING:root:{ERF} is not supported in XNNPACK, falling back to the CPU",
        f"Node {ERF} was not partitioned because of an unsupported dtype",
        f"    %erf : [num_users=1] = call_function[target=torch.ops.{ERF}](args = (%x,))",
        f'    erf: "f32[2]" = torch.ops.{ERF}(x)',
        f"Lowered {ERF}",
        "[I] [TRT] No importer registered for op: Erf. Attempting to import as plugin.",
        "op.cpp:3:1: error: 'erf' is not a member of aten::native",
    ],
)
def test_graph_dumps_and_partitioner_notes_name_no_operator(line):
    for log in (f"{line}\n", f"{line}\nRuntimeError: Failed to load, error: 0x14\n"):
        assert [found.operators for found in read(log + EXIT)] == [()]


def test_every_operator_that_the_runtime_misses_is_named():
    output = "Missing operator: [1] aten::erf.out\nMissing operator: [2] aten::tan.out\n"
    found = only(output + traceback("RuntimeError: Failed to load method, error: 0x14") + EXIT)
    assert found.operators == ("aten::erf.out", "aten::tan.out")


@pytest.mark.parametrize(
    ("message", "target"),
    [
        ("Unknown operator x for TOSA : TOSA-1.0+INT+int16.", "TOSA-1.0+INT+int16"),
        ("No memory mode for ethos-u55-128", "ethos-u55-128"),
        ("no target here", None),
    ],
)
def test_the_target_is_the_one_named(message, target):
    assert finding(Kind.TEST, Error(message)).target == target


def cause(message, error_type="RuntimeError"):
    return finding(Kind.TEST, Error(message, error_type)).cause


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<Graph at 0x7f3a5c001230> is empty", "<Graph at 0x55d0c0ffee00> is empty"),
        ("no /tmp/tmpab3_x9zq/m.pte", "no /private/var/folders/x1/T/tmpqq81/m.pte"),
        ("bad /home/runner/work/p/p/ops.yaml", r"bad D:\a\p\p\ops.yaml"),
        ("hung for 310.01 seconds", "hung for 12s"),
        ("container 3f9a0c7be1d2 died", "container a81c44d0e9f7 died"),
        ("max error 0.011 in [1, 3, 8]", "max error -5.8e-06 in [2]"),
        ("needs 4.39 GiB", "needs 20.00 MiB"),
        ("For aten_erf_default, no", "For aten_erf_default_12, no"),
        ("Missing out variants: {'a::b', 'a::c'}", "Missing out variants: {'a::c', 'a::b'}"),
        ("no attribute 'x'", "no attribute 'x'. Did you mean: 'y'?"),
        ("Output differs\nmean: 3", "Output differs\nanything"),
    ],
)
def test_a_cause_ignores_what_changes_from_run_to_run(one, other):
    assert cause(one) == cause(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("kernel 'aten::erf.out' not found", "kernel 'aten::tan.out' not found"),
        ("kernel 'aten::pad_1.out' not found", "kernel 'aten::pad_2.out' not found"),
        ("unsupported torch.int8", "unsupported torch.int16"),
        ("failed with 0x12", "failed with 0x14"),
        ("Expected equality of these values:\n  a()", "Expected equality of these values:\n  b()"),
    ],
)
def test_a_cause_keeps_operators_dtypes_and_error_codes(one, other):
    assert cause(one) != cause(other)


def test_causes_stay_as_the_ledgers_hold_them():
    assert cause(f"Unknown operator {EDGE} for TOSA : TOSA-1.0+INT") == "07d29ebde913"
    assert cause("No module named 'tosa'", "ModuleNotFoundError") == "0e4f20f95c9f"
    assert cause("assert 0.51 < 0.5 in /src/a.py after 3s", "AssertionError") == "6a5de716ebcd"


def test_a_token_reaches_neither_the_message_nor_the_test_id():
    token = "ghp_" + "a1B2" * 9
    found = only(f"FAILED t/test_a.py::test_b[{token}] - OSError: {'x ' * 985}{token}\n")
    assert "ghp_" not in found.message + found.test


def test_an_operator_on_a_later_line_of_the_message_is_found():
    raised = f"RuntimeError: Lowering stopped at node 2\nCause: nothing is registered for {EDGE}"
    for log in (traceback(raised), f"FAILED t/test_a.py::test_b - {raised}\n"):
        assert only(log + EXIT).operators == (ERF,)
