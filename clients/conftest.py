"""Real clients that are slow to install. They use the fixtures of e2e/."""

from e2e.conftest import *  # noqa: F403
from e2e.conftest import _borrowed, _private  # noqa: F401
