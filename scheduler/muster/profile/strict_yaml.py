"""The YAML loader for manifests and workload files."""

from typing import Any

import yaml

_MERGE = "tag:yaml.org,2002:merge"


class StrictLoader(yaml.CSafeLoader):
    """Reads YAML as Kubernetes does: keys and dates are text, and a duplicate key is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE):
            if key.value in seen and not hasattr(node, "merged"):
                raise yaml.MarkedYAMLError(problem=f"{key.value:.80} is there twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Marks a mapping that uses `<<`, because the keys that it brings in may be overridden."""
        if any(key.tag == _MERGE for key, _ in node.value):
            node.merged = True  # type: ignore[attr-defined]
        super().flatten_mapping(node)


def whole_if_possible(value: float) -> float:
    """Turns 2.0 into 2, because Kubernetes accepts it as a whole number."""
    return int(value) if value.is_integer() else value


def _construct_number(loader: Any, node: Any) -> float:
    return whole_if_possible(loader.construct_yaml_float(node))


StrictLoader.add_constructor("tag:yaml.org,2002:float", _construct_number)
for _tag in "timestamp", "value":
    StrictLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
