"""The plugins that give each queue a share, and enforce capabilities and guarantees."""
