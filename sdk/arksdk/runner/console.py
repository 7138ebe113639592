"""A run in the terminal. The answer and the report go to stdout, and progress to stderr."""

import re
import sys

from arksdk.runner.report import Call, Result

# Text from a model or a tool must not be able to steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Console:
    def __init__(self) -> None:
        self._mid_line = False

    def text(self, piece: str) -> None:
        sys.stdout.write(_CONTROL.sub("", piece))
        sys.stdout.flush()
        self._mid_line = not piece.endswith("\n")

    def call(self, call: Call) -> None:
        self._end_line()
        said = "ok" if call.outcome == "ok" else " ".join(call.output.split())
        print(_CONTROL.sub("", f"  {call.tool}: {said}"), file=sys.stderr, flush=True)

    def finish(self, result: Result) -> None:
        self._end_line()
        if result.error:
            print(_CONTROL.sub("", f"error: {result.error.code}: {result.error.message}"), file=sys.stderr, flush=True)
        print(_CONTROL.sub("", "\n" + cost_report(result)), flush=True)

    def _end_line(self) -> None:
        if self._mid_line:
            self.text("\n")


def cost_report(result: Result) -> str:
    rows = [["Step", "Action", "Tools", "Tokens in", "Tokens out", "Cost"]]
    for step in result.steps:
        counts = ["-" if count is None else f"{count:,}" for count in (step.input_tokens, step.output_tokens)]
        cost = _money(step.cost_usd) if step.answered else "-"
        rows.append([str(step.step), step.action, ", ".join(step.tools), *counts, cost])
        rows += [
            ["", "tool's charge", call.tool, "", "", _money(call.cost_usd)] for call in step.calls if call.cost_usd
        ]
    rows.append(["", "Total", "", f"{result.input_tokens:,}", f"{result.output_tokens:,}", _money(result.cost_usd)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"Cost report: {result.model}, {result.duration_ms / 1000:.1f} s"]
    for row in rows:
        cells = zip(row, "<<<>>>", widths, strict=True)
        lines.append("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells))
    if result.cost_usd is not None:
        lines.append("By tool: " + ", ".join(f"{name} {_money(cost)}" for name, cost in result.cost_by_tool().items()))
        if result.unpriced_steps:
            lines.append(f"The total leaves out {result.unpriced_steps} steps whose cost is unknown.")
        if not result.steps[-1].answered:
            lines.append("The last request did not finish. Whatever the provider charged for it is not in the total.")
        if result.budget_usd:
            lines.append(f"Budget: {result.cost_usd / result.budget_usd:.1%} of {_money(result.budget_usd)}")
    if result.trace_id:
        lines.append(f"Trace: {result.trace_id}")
    return "\n".join(lines)


def _money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:.9f}" if 0 < usd < 0.000001 else f"${usd:.6f}"
