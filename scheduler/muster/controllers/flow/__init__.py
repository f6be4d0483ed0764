"""The controllers of JobFlows, which run Jobs in the order of their dependencies, and of their JobTemplates."""
