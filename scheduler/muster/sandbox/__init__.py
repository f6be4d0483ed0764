"""A real Kubernetes control plane on loopback with stand-in kubelets, for the demo, tests and benchmarks."""
