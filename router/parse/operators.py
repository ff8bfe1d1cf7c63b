"""Finds the operators that an error is about, and the target that it names."""

from collections.abc import Iterator
from functools import cache

from router.model.patterns import phrases_in, rx
from router.parse import limits

# Each row is a phrase that the error holds, and the pattern around it. "{op}" is one operator,
# and "{ops}" a list of them. Several groups are the parts of one name.
_SHAPES = (
    # Runtime and portable kernels
    ("' not found", r"kernel '{op}' not found"),
    ("Missing operator", r"Missing operator: (?:\[\d+\] )?{op}"),
    ("KernelCall failed", r" in operator {op}"),
    ("nhandled dtype", r"nhandled dtype \w+ for {op}"),
    ("not selected for", r"not selected for operator {op}"),
    ("Re-registering", r"Re-registering {op}"),
    # EXIR and export
    ("Missing out variants", r"Missing out variants: {ops}"),
    ("Missing out variant for", r"for functional op: {op}"),
    ("was not decomposed", r" with op {op}"),
    ("is not Aten Canonical", r"Operator {op} is not"),
    ("is not in Core ATen", r"Operator {op} is not"),
    ("is not an allowed operator", r"Operator '{op}' is not"),
    ("is not functional", r"operator '{op}' is not"),
    ("'_OpNamespace' '", r"'_OpNamespace' '(?:edge\.)?(\w++)' object has no attribute '(\w++)'"),
    ("has no overload name", r"op of '{op}' has no overload name '(\w++)'"),
    ("LoweringException", r"^\s{0,8}target: {op}"),
    ("MissingOperatorWith", r"^\s{0,8}target: {op}"),
    ("mismatched dtypes", r"Operator: {op}"),
    ("mismatched dtypes", r"(?:\{|[})], )<EdgeOpOverload: {op}"),
    ("Cannot preserve operator", r"Cannot preserve operator {op}"),
    ("Could not run '", r"Could not run '{op}' with"),
    (" does not exist", r"operator (?=\w++::){op} does not exist"),
    ("not currently implemented for", r"operator '{op}' is not"),
    ("' not implemented for '", r"^(?:\w+: )?'{op}' not implemented for"),
    ('" not implemented for ', r'"{op}" not implemented for'),
    # The test harness's checks of a graph
    ('Expected to find "', r'Expected to find "{qualified}"'),
    ('Expected to not find "', r'Expected to not find "{qualified}"'),
    # Arm and Cortex-M
    ("Unknown operator", r"Unknown operator:? (?:<built-in function )?{not prose}{op}"),
    ("NodeVisitor registered", r"No {op} NodeVisitor"),
    ("TOSA op ", r"Expected (?:no occurrences of )?TOSA op {op} but"),
    ("doesn't support", r"doesn't support (?:[\w.]+ for )?(?=[A-Z_0-9]{3,}(?: \(|$)){op}"),
    ("nsupported dtype", r"nsupported dtype [\w.]+ for (?=[A-Z_0-9]{3,}\b){op}"),
    ("TosaValueError", r"TosaValueError: (?=[A-Z_0-9]{3,} (?:requires|expects) ){op}"),
    ("Expected one of", r", got {qualified}"),
    ("unexpected aten op", r"unexpected aten op '{op}"),
    # XNNPACK, Qualcomm, MPS and Samsung
    (" is not supported in ", r"call_function[: ]{op} is not supported in"),
    (" is not supported in ", r"{qualified} is not supported in"),
    ("KeyError: '", r"KeyError: '{qualified}'"),
    ("missing from OpPackage", r"OpPackage: {ops}"),
    # Vulkan and WebGPU
    ("Could not find operator", r"operator with name {op}"),
    ("nsupported op", r"nsupported op(?:erator|eration)?(?: type)?: '?{not prose}{op}"),
    # Core ML
    ("does not support the op", r"does not support the op {op}"),
    ("Cannot skip", r"Cannot skip {op} because"),
    ("Unsupported fx node", r"Unsupported fx node \S+, kind {op}"),
    ("convert function for op", r"for op '{op}' not implemented"),
    # NXP
    ("Converter for '", r"Converter for '{op}' not implemented"),
    # Cadence
    ("Unsupported input types", r"Unsupported input types for {op}"),
    # MediaTek, OpenVINO and MLX
    ("nsupported op", r"nsupported op(?:erator|eration)?s(?: found)?: {ops}"),
    ("No conversion rule", r"found for operations?: {ops}"),
    ("No handler for", r"No handler for (?:target|op)[=: ]{1,2}{op}"),
    ("No builder for op", r"No builder for op type: {op}"),
    # CUDA and Metal, through AOTInductor
    ("issing fallback kernels", r"^\s{0,8}- {op}"),
    ("No replacement kernel", r"kernel found for {op}"),
    # ONNX Runtime, and PyTorch's exporter to ONNX
    ("Could not find an implementation", r"implementation for (?:the node \S*:)?{op}\(\d++\)"),
    ("Non-zero status code", r"returned while running {op} node"),
    ("is not a registered function/op", r"(?<![\w.]){op}(?:\(-?\d++\))? is not a registered f"),
    ("No Op registered for", r"No Op registered for {op} with"),
    (") of operator (", r" of operator \({op}\) in node"),
    ("This is an invalid model", r'In Node, \("[^"]*+", {op}, '),
    (") Op (", r"Node \([^()]*+\) Op \({op}\) \["),
    ("Failed to find kernel for", r"Failed to find kernel for {op}"),
    ("Exporting the operator", r"Exporting the operator '?{op}'? to ONNX"),
    ("No ONNX function found", r"No ONNX function found for {op}"),
    # MLIR, and so IREE, torch-mlir, StableHLO and Triton
    ("failed to legalize operation", r"legalize operation '(?!torch\.operator'){op}'"),
    # torch-mlir wraps every operator that it does not know in this one.
    ("operation 'torch.operator'", r'torch\.operator(?: |"\([^()]*+\) <?\{name = )"{op}"'),
    ("' op ", r"(?:error|Error): .{0,300}?'(?=\w++\.){op}' op "),
    ("' is unknown", r"custom op '{op}' is unknown"),
    # TVM
    ("not supported for frontend", r"not supported for frontend \w++: {ops}"),
    ("is not supported for frontend", r"Operator {op} is not supported for frontend"),
    ("operators are not implemented", r"operators are not implemented: {ops}"),
    ("Unsupported function type", r"Unsupported function types? (?=\[){ops}"),
    ("Unsupported function type", r"Unsupported function type {op}"),
    # JAX and XLA
    (" rule for ", r" rule for (?:primitive )?'{op}' not (?:found|implemented)"),
    ("Unimplemented primitive", r"Unimplemented primitive in Pallas [^:]{0,99}+: {op}"),
    ("No registered '", r"No registered '{op}' OpKernel"),
    # LiteRT and TensorFlow Lite
    ("Didn't find op for builtin", r"builtin opcode '{op}'"),
    ("unresolved custom op", r"unresolved custom op: {op}"),
    (") failed to ", r"Node number \d++ \({op}\) failed to (?:prepare|invoke)"),
    (" (number ", r"Node {op} \(number \d++f?\) failed to"),
    ("Failed to get registration", r"registration from op code {op}"),
    ("TF Select ops: ", r"TF Select ops: {ops}"),
    # TensorRT
    ("While parsing node number", r"While parsing node number \d++ \[{op}(?: ->|\])"),
    ("and operator: ", r"In node \d++ with name: .{0,500}?and operator: {op} \("),
    (" registered for op: ", r"(?:ERROR|\[E\]).{0,300}?No \w++ registered for op: {op}"),
    ("could not find plugin", r"getPluginCreator could not find plugin:? {op} version"),
    # OpenVINO's other wordings
    ("Conversion is failed for", r"Conversion is failed for: {ops}"),
    ("does not support the following ONNX", r"following ONNX operations: {ops}"),
    ("No translator found", r"No translator found for {op} node"),
    ("operation of type", r"Unsupported operation of type: {op}"),
    (" operation with dynamic", r"doesn't support {op} operation with dynamic"),
    (") is not supported", r"Operation: \S++ of type {op}\(\S*\) is not supported"),
    ("While validating node", r"While validating node '(?:\w++::)?{op} "),
    # ggml
    ("Missing op: ", r"Missing op: {op}"),
    ("unsupported op '", r"unsupported op '{op}'"),
    ("op not supported", r"op not supported .{0,200}?\({op}\)"),
    ("cannot run the operation", r"cannot run the operation \({op}\)"),
)
_PHRASES = tuple(phrase for phrase, _ in _SHAPES)

_WRAPPER = (
    r"(?:<\w{0,20}OpOverload(?:Packet)?(?:: |\(op=')|torch\._?ops\.(?=\w{1,120}+\.)"
    r"|exir_ops\.(?:edge|backend)\."
    r"|executorch[._]exir[._]dialects[._](?:edge|backend)[._]_ops[._])"
)
# Neither a file's name, nor one that pytest cut short.
_NAME = (
    r"[A-Za-z_]\w{0,120}+(?:(?:::|\.)\w{1,120}+){0,4}+"
    r"(?<!\.py)(?<!\.yaml)(?<!\.cpp)(?<!\.h)(?<!\.so)(?!\.\.\.\.?$)"
)
# Names in these namespaces are operators. Those in the second group may also be modules or C++.
_OURS = r"(?:aten|prims?|quantized_decomposed|dim_order_ops|et_vk|executorch_prim|higher_order)"
_SHARED = r"(?:tosa|cortex_m|cadence|llama|torchao|quantized|xnnpack|mlx|metal|triton|torchvision)"
_OVERLOAD = r"\.(?:default|\w{0,30}out|Tensor\w*+|Scalar\w*+|per_tensor\w*+)\b"
_QUALIFIED = (
    rf"(?<![\w./:-])(?:{_WRAPPER}|(?={_OURS}(?:::|\.)[a-z_]|{_SHARED}(?:::|\.)\w++{_OVERLOAD}))"
    rf"({_NAME})"
)
# "Det, Col2Im". OpenVINO may add the version of each operator's set.
_BARE_LIST = rf"(?:{_NAME}(?:-\d++)?(?:, ?|\.?$))++"
_PLACEHOLDERS = {
    "{op}": rf"{_WRAPPER}?+({_NAME})",
    "{ops}": r"(.{1,4000})",
    # Other programs use some of the phrases, and go on with a sentence.
    "{not prose}": r"(?![A-Za-z]++ (?!for |in |on )[A-Za-z']|type\b)",
    "{qualified}": _QUALIFIED.replace("/:-]", "/-]"),
}
# Partitioners report what they leave to the CPU, and graphs get printed. Neither is an error.
_HARMLESS = (
    r"Op Support\]|\b[Ss]kip(?:ping|ped)\b|\bSKIP|XFAIL|\bINFO\b|\bDEBUG\b|\bWARNING\b|Warning:"
    r"|[Ff]all(?:ing|s)? ?back to|(?:not be|was not) (?:partition|delegat)|run on (?:the )?CPU"
    r"|[Rr]ejected|call_function\[target="
    r"|^\s*+(?:%|[|│]|call_function\s|[\w:]++(?: \"[^\"]{0,99}\")? = (?:torch|executorch))"
)
# An exception, or an error of the runtime's that a script passes on at a milder level.
_SERIOUS = r"^\W*+[\w.]*(?:Error|Exception): |\b[EF] (?:[\d:.]{1,20}+ |\[)executorch:"
# What follows these lists the operators that would have been right, or repeats the name.
_ASIDE = (
    r"(?i)schema = |(?<!not )\bsupported(?: \w{1,20}){0,2}(?::| are)|expecting|one of|available"
)
# Later lines also quote source and suggest alternatives, so there the line has to find fault.
_COMPLAINT = (
    r"(?i)\b(?:no(?:t|thing)?|cannot|can't|unable|unsupported|unknown|unhandled|missing|fail\w*+"
    r"|unimplemented|cause|offending)\b|^\s*+(?:op(?:erator)?|target) ?[:=] "
)
_LATER_LINES = 6
_TARGETS = (
    ("TOSA-", r"TOSA-\d++(?:\.\d++){1,2}(?:\+\w++)*+"),
    ("thos-", r"\b[Ee]thos-[Uu]\d\d(?:-\d++)?"),
    ("ortex-", r"\b[Cc]ortex-[Mm]\d++(?:plus)?"),
    ("imxrt", r"\bimxrt\d++"),
    ("SM8", r"\bSM8\d{3}\b"),
    ("sm_", r"\bsm_\d{2,3}\b"),
)


def operators_in(message: str) -> tuple[str, ...]:
    """The operators that an error message blames."""
    names = [name for _, name in operator_errors(message)] or _mentioned(message)
    return tuple(dict.fromkeys(names))[: limits.OPERATORS]


def operator_errors(text: str) -> Iterator[tuple[str, str]]:
    """Each line that has the shape of an operator error, with the operator."""
    shapes = [_SHAPES[index][1] for index in phrases_in(text, _PHRASES)]
    for line in text.split("\n") if shapes else ():
        names = [name for shape in shapes for name in _names(shape, line)]
        if names and not is_harmless(line):
            yield from ((line.strip(), name) for name in names)


def blames_operator(line: str) -> bool:
    """Whether a line, in whatever words, finds fault with an operator."""
    return bool(rx(_COMPLAINT).search(line) and _mentioned(line))


def is_harmless(line: str) -> bool:
    return bool(rx(_HARMLESS).search(line)) and not rx(_SERIOUS).search(line)


def target_in(text: str) -> str | None:
    for phrase, pattern in _TARGETS:
        if phrase in text and (found := rx(pattern).search(text)):
            return found[0]
    return None


@cache
def _expanded(shape: str) -> str:
    for placeholder, meaning in _PLACEHOLDERS.items():
        shape = shape.replace(placeholder, meaning)
    return shape


def _names(shape: str, line: str) -> Iterator[str]:
    for found in rx(_expanded(shape)).finditer(line):
        if "{ops}" in shape:
            quoted = "OpOverload" not in found[1] and rx(rf"'({_NAME})'").findall(found[1])
            bare = rx(_BARE_LIST).fullmatch(found[1].rstrip())
            yield from quoted or _qualified(found[1]) or (_bare_names(found[1]) if bare else ())
        else:
            yield ".".join(found.groups())


def _bare_names(text: str) -> list[str]:
    return [rx(_NAME).findall(item)[0] for item in text.split(",")]


def _qualified(text: str) -> list[str]:
    text = rx(r"schema = [\w:.]++|', overload='").sub(lambda m: "." * (m[0][0] == "'"), text)
    return rx(_QUALIFIED).findall(text)


def _mentioned(message: str) -> list[str]:
    """The operators in the first line or a later complaint, for wording that `_SHAPES` lacks."""
    is_qualified = rx(r"[a-z_](?:\.|::)\w|__ops_").search
    if not is_qualified(message):
        return []
    first, _, rest = message.lstrip().partition("\n")
    later = rest.lstrip().split("\n", _LATER_LINES)[:_LATER_LINES]
    if first.endswith(":") and not is_harmless(later[0]):
        first += f" {later[0]}"
    for line in filter(is_qualified, (first, *later)):
        if line is first or rx(_COMPLAINT).search(line):
            names = _qualified(rx(_ASIDE).split(line, 1)[0])
            # A line with more than three operators lists them, and blames none.
            if names and len(set(names)) <= 3 and not is_harmless(line):
                return names
    return []
