"""An evaluation as lines of plain text."""

from collections.abc import Iterator

from equiview.evaluation.scores import GROUPS, Evaluation, Group

_HEADLINES = ("auc@30", "ate", "abs_rel", "accuracy", "completion", "fps")
_MOST_SEQUENCES = 40


def table(evaluation: Evaluation) -> Iterator[str]:
    total, sequences = evaluation.total, evaluation.sequences
    among = f" in {len(sequences):,} sequences" if len(sequences) > 1 else ""
    yield f"{evaluation.title}: placed {total.placed:,} of {total.views:,} views{among}."
    if 1 < len(sequences) <= _MOST_SEQUENCES:
        shown = [
            (group, name) for name in _HEADLINES for group in GROUPS if name in group.headings.keys() & total.metrics
        ]
        rows = [
            [scores.name, f"{scores.placed}/{scores.views}", *(_cell(g, scores.metrics.get(name)) for g, name in shown)]
            for scores in sequences
        ]
        yield from _aligned([["Sequence", "Placed", *(group.headings[name] for group, name in shown)], *rows])
    for group in GROUPS:
        if names := [name for name in group.headings if name in total.metrics]:
            rows = [[group.title, *(group.headings[name] for name in names)]]
            rows.append(["", *(_cell(group, total.metrics[name]) for name in names)])
            if total.spread.keys() & names:
                rows.append(["  spread", *(f"{total.spread[n]:.2g}" if n in total.spread else "-" for n in names)])
            yield from _aligned(rows)
    failures = [f"{scores.name} failed: {scores.failure}" for scores in sequences if scores.failure]
    if notes := [*failures[:_MOST_SEQUENCES], *evaluation.notes]:
        yield from ["", *notes]


def _cell(group: Group, value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}" if group.title.endswith("%") else f"{value:.4g}"


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    yield ""
    for label, *cells in rows:
        yield "  ".join([label.ljust(max(first, 10)), *map(str.rjust, cells, widths)])
