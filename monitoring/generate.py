"""Writes the dashboards' JSON and docs/metrics.md. A test fails when they are stale."""

import json
from pathlib import Path
from typing import get_args

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from headrace.runtime.status import LATENCY_BOUNDS_S, Phase
from headrace.service.metrics import CAUSES, SECTIONS
from monitoring import overview, state

ROOT = Path(__file__).parent.parent

_PREFACE = f"""\
<!-- Written by `make generate` from workers/headrace/service/metrics.py. -->
# Metrics

A worker serves these at `/metrics`. Counters run from the start of the process and count committed work. With
`--processes N` the figures are those of all N processes added up. On Linux there are also the usual `process_*`
metrics, with the label `process` (0 to N-1).

The dashboards and alerts expect the scrape configuration to add `job="headrace"` and a `topology` label, as the
Compose file and the Helm chart do. No label's value comes from an event.

- `cause` is one of {", ".join(f"`{cause}`" for cause in CAUSES)}.
- `phase` is one of {", ".join(f"`{phase}`" for phase in get_args(Phase))}.
- Histograms have buckets from {LATENCY_BOUNDS_S[0] * 1000:g} ms to {LATENCY_BOUNDS_S[-1]:g} s.
"""


def metrics_page() -> str:
    lines = [_PREFACE]
    for title, metrics in SECTIONS.items():
        lines += [f"## {title}", "", "| Metric | Type | Labels | Meaning |", "|---|---|---|---|"]
        lines += [f"| `{each.name}` | {each.kind} | {', '.join(each.labels)} | {each.help} |" for each in metrics]
        lines.append("")
    return "\n".join(lines)


def generated_files() -> dict[Path, str]:
    files = {ROOT / "docs/metrics.md": metrics_page()}
    for dashboard in (overview.build(), state.build()):
        text = json.dumps(dashboard, cls=JSONEncoder, indent=1) + "\n"
        files[ROOT / f"monitoring/grafana/dashboards/{dashboard.uid}.json"] = text
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
