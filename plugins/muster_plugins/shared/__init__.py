"""What several plugins need: masks of nodes, and indexes of the pods on them."""
