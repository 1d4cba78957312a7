"""The steps around the networks, as functions in ONNX's text syntax.

Tracing cannot capture steps that depend on the waveform's length. Tests hold these to the Python code.
"""

import re

from mrsed.decoding.fusion import MARGIN
from mrsed.features.settings import FrontEnd
from mrsed.features.windows import first_frames

OPSET = 18
DOMAIN = "mrsed"
_OPSETS = f'opset_import: ["": {OPSET}, "{DOMAIN}": 1]'
_CONSTANTS = {
    "zero": "value_int = 0",
    "one": "value_int = 1",
    "two": "value_int = 2",
    "axis0": "value_ints = [0]",
    "axis1": "value_ints = [1]",
    "axis2": "value_ints = [2]",
}


def _function(text: str) -> str:
    """Declares those of `_CONSTANTS` that it uses; onnxruntime warns of any other."""
    signature, _, body = text.partition("{")
    words = re.findall(r"\w+", body)
    used = [f"{name} = Constant<{value}>()" for name, value in _CONSTANTS.items() if name in words]
    return "\n".join([f'<domain: "{DOMAIN}", {_OPSETS}>', signature, "{", *used, body])


def member(number: int, front_end: FrontEnd, finest_step: int) -> str:
    """`MemberN`, from the waveform to scores on the finest frames. It calls `ClipN` on each window."""
    clip, step = front_end.clip_samples, front_end.samples_per_score
    stride = first_frames(2 * clip, front_end)[1]
    return _function(f"""Member{number} (waveform) => (scores) {{
        clip = Constant<value_int = {clip}>()
        step = Constant<value_int = {step}>()
        stride = Constant<value_int = {stride}>()
        finest_step = Constant<value_int = {finest_step}>()

        # As features.windows.first_frames and WindowCutter.
        length = Size(waveform)
        excess = Sub(length, clip)
        spare = Max(excess, zero)
        shortfall = Sub(spare, excess)
        after = Unsqueeze(shortfall, axis0)
        margins = Concat<axis = 0>(axis0, after)
        padded = Pad(waveform, margins)
        last = Div(spare, step)
        regular = Range(zero, last, stride)
        final = Unsqueeze(last, axis0)
        starts = Concat<axis = 0>(regular, final)
        column = Unsqueeze(starts, axis1)
        windows = Scan(column) <
            num_scan_inputs = 1,
            body = window (int64[1] first_frame) => (float[?, ?] window_scores) {{
                begin = Mul(first_frame, step)
                end = Add(begin, clip)
                samples = Slice(padded, begin, end)
                window_scores = {DOMAIN}.Clip{number}(samples)
            }}
        >
        joined = {DOMAIN}.Join(windows, column)
        scores = {DOMAIN}.Interpolate(joined, length, step, finest_step)
    }}""")


# As features.windows.join_windows. ScatterND would be shorter, but onnxruntime races on repeated indices.
JOIN = _function(f"""Join (windows, starts) => (joined) {{
    shape = Shape(windows)
    length = Gather(shape, one)
    frames = Range(zero, length, one)
    rising = Add(frames, one)
    falling = Sub(length, frames)
    steps = Min(rising, falling)
    heights = CastLike(steps, windows)
    taper = Unsqueeze(heights, axis1)
    tapered = Mul(windows, taper)
    tapers = Expand(taper, shape)

    rows = Add(starts, frames)
    row_cells = Unsqueeze(rows, axis2)
    cells = Expand(row_cells, shape)
    total = {DOMAIN}.SumByRow(tapered, cells)
    weight = {DOMAIN}.SumByRow(tapers, cells)
    joined = Div(total, weight)
}}""")

SUM_BY_ROW = _function("""SumByRow (values, rows) => (sums) {
    flat_values = Flatten<axis = 2>(values)
    flat_rows = Flatten<axis = 2>(rows)
    last_row = ReduceMax<keepdims = 0>(rows)
    row_count = Add(last_row, one)
    height = Unsqueeze(row_count, axis0)
    width = Shape<start = 2>(values)
    shape = Concat<axis = 0>(height, width)
    zeros = ConstantOfShape(shape)
    sums = ScatterElements<axis = 0, reduction = "add">(zeros, flat_rows, flat_values)
}""")

# As scores.frame_counts.
LAST_FRAME = _function("""LastFrame (length, step) => (frame) {
    last_sample = Sub(length, one)
    frame = Div(last_sample, step)
}""")

# As detection.fusion, in whole half-samples, which stay exact after hours.
INTERPOLATE = _function(f"""Interpolate (joined, length, step, finest_step) => (scores) {{
    last_fine = {DOMAIN}.LastFrame(length, finest_step)
    fine_count = Add(last_fine, one)
    last_heard = {DOMAIN}.LastFrame(length, step)
    shape = Shape(joined)
    row_count = Gather(shape, zero)
    last_row = Sub(row_count, one)
    last = Min(last_heard, last_row)

    spacing = Mul(step, two)
    fine_spacing = Mul(finest_step, two)
    fine_end = Mul(fine_count, fine_spacing)
    centres = Range(finest_step, fine_end, fine_spacing)
    from_first_centre = Sub(centres, step)
    top = Mul(last, spacing)
    position = Clip(from_first_centre, zero, top)
    before = Div(position, spacing)
    next = Add(before, one)
    after = Min(next, last)
    remainder = Mod(position, spacing)
    part = CastLike(remainder, joined)
    whole = CastLike(spacing, joined)
    shares = Div(part, whole)
    share = Unsqueeze(shares, axis1)

    earlier = Gather(joined, before)
    later = Gather(joined, after)
    difference = Sub(later, earlier)
    change = Mul(share, difference)
    scores = Add(earlier, change)
}}""")

LOGIT = _function(f"""Logit (scores) => (logits) {{
    low = Constant<value_float = {MARGIN}>()
    high = Constant<value_float = {1 - MARGIN}>()
    certain = Constant<value_float = 1.0>()
    inside = Clip(scores, low, high)
    rest = Sub(certain, inside)
    odds = Div(inside, rest)
    logits = Log(odds)
}}""")

SHARED = (JOIN, SUM_BY_ROW, LAST_FRAME, INTERPOLATE, LOGIT)


def fusion(members: int, classes: int) -> str:
    """The main graph, as detection.fusion.fuse."""
    each = [
        f"member{n} = {DOMAIN}.Member{n}(waveform)\nlogits{n} = {DOMAIN}.Logit(member{n})"
        for n in range(members)
    ]
    logits = ", ".join(f"logits{n}" for n in range(members))
    body = "\n".join([*each, f"mean = Mean({logits})", "scores = Sigmoid(mean)"])
    if members == 1:
        body = f"scores = {DOMAIN}.Member0(waveform)"
    return f"""<ir_version: 8, {_OPSETS}>
        detector (float[samples] waveform) => (float[frames, {classes}] scores) {{ {body} }}"""
