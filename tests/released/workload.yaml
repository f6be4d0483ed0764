# A workload file with every released field.
seed: 7
nodes:
- {name: a100, count: 2, resources: {cpu: 96, memory: 768Gi, nvidia.com/gpu: 8}, labels: {model: a100}}
queues:
- name: research
  weight: 2
  priority: 1
  parent: root
  reclaimable: false
  capability: {nvidia.com/gpu: 16}
  deserved: {nvidia.com/gpu: 8}
  guarantee: {nvidia.com/gpu: 2}
jobs:
- name: train
  queue: research
  priority: 5
  count: 3
  pods: 2
  minimum: 2
  requests: {cpu: 80, nvidia.com/gpu: 8}
  nodeSelector: {model: a100}
  at: 1m
  every: 1s..2m
  runs: 3m..4m
  estimate: 1.5x
