"""`muster demo` plays five classic scheduler faults against a real API server."""

from muster.cli.sandbox import require_sandbox


def demo() -> None:
    """Play five classic scheduler faults on a throwaway control plane, and check that none happens."""
    require_sandbox("demo")
    from muster.sandbox.demo import run

    run()
