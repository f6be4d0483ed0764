"""`muster snapshot` saves the objects that scheduling reads to a file."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument

from muster.cli import readonly_common
from muster.cli.options import CONFIGMAP, ConfigMap, Context, Kubeconfig
from muster.cli.readonly_common import Format, Output


def snapshot(
    file: Annotated[Path, Argument(metavar="FILE", help="Where to save it; - is standard output.")],
    output: Output = Format.TEXT,
    configmap: ConfigMap = CONFIGMAP,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Save what scheduling reads of the cluster, with no env, commands or secrets."""
    from muster.codec.fields import format_time
    from muster.explain.display import terminal

    taken = readonly_common.load_or_take_snapshot(None, kubeconfig, context, configmap)
    if str(file) == "-":
        sys.stdout.buffer.write(taken.encode())
        return
    taken.save(file)
    counts = Counter[str]()
    for (_, kind), bodies in taken.bodies.items():
        counts[kind] += len(bodies)
    if output is Format.JSON:
        terminal.show_json(
            {"file": str(file), "time": format_time(taken.time), "objects": +counts, "notes": taken.notes}
        )
    else:
        some = ", ".join(terminal.counted(counts[kind], kind) for kind in ("Node", "Pod", "PodGroup", "Queue"))
        saved = terminal.plain(f"Saved {counts.total():,} objects to {file}, among them {some}.")
        terminal.show([saved, *terminal.notes(taken.notes)])
