"""The API for plugin authors. What this module exports, and `muster.model`, is all that a plugin may import."""

from muster.framework import masks
from muster.framework.allocator import Allocator
from muster.framework.checks import Check
from muster.framework.equivalence import likeness
from muster.framework.intents import Create, Patch
from muster.framework.plugin import Arguments, Plugin, suggestion
from muster.framework.points import (
    Admission,
    Arranger,
    Cost,
    Filter,
    Finding,
    GangOrder,
    Inspector,
    Keeper,
    Limit,
    Load,
    LoadScorer,
    MemberOrder,
    Packer,
    Particular,
    Patience,
    Placer,
    Precedence,
    Preference,
    Preparer,
    Protector,
    QueueOrder,
    Quorum,
    Rank,
    Scorer,
    Scores,
    Sharer,
    VictimOrder,
    Vote,
)
from muster.framework.survey import Survey
from muster.framework.view import View
from muster.model.refusals import Veto
from muster.state.catalog import Catalog
from muster.state.entries import Entry, State
from muster.state.gangs import Account, Gang
from muster.state.indexes import Index, PerNode
from muster.state.nodes import Amounts, LabelColumn, Mask, Nodes, Slots
from muster.state.tree import Branch

__all__ = [
    "Account", "Admission", "Allocator", "Amounts", "Arguments", "Arranger", "Branch", "Catalog", "Check", "Cost",
    "Create", "Entry", "Filter", "Finding", "Gang", "GangOrder", "Index", "Inspector", "Keeper", "LabelColumn",
    "Limit", "Load", "LoadScorer", "Mask", "MemberOrder", "Nodes", "Packer", "Particular", "Patch", "Patience",
    "PerNode", "Placer", "Plugin", "Precedence", "Preference", "Preparer", "Protector", "QueueOrder", "Quorum", "Rank",
    "Scorer", "Scores", "Sharer", "Slots", "State", "Survey", "Veto", "VictimOrder", "View", "Vote", "likeness",
    "masks", "suggestion",
]  # fmt: skip
