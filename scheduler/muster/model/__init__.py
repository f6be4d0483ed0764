"""Plain values: resources, pods, nodes, groups, queues."""
