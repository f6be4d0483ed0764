# A day of three teams on 128 GPUs. Compare two configurations on it:
#   muster simulate examples/simulate/workload.yaml -c default -c examples/simulate/evicting.yaml
nodes:
- name: gpu
  count: 16
  resources: {cpu: 96, memory: 768Gi, nvidia.com/gpu: 8}
queues:
- {name: training, weight: 6}
- {name: research, weight: 1}
- {name: notebooks, weight: 1}
jobs:
- name: pretrain
  queue: training
  count: 4
  pods: 6
  requests: {cpu: 80, memory: 640Gi, nvidia.com/gpu: 8}
  at: 4h
  every: 5h..7h
  runs: 2h..4h
  estimate: 1.2x
- name: finetune
  queue: research
  count: 30
  pods: 4
  requests: {cpu: 40, memory: 256Gi, nvidia.com/gpu: 4}
  every: 0s..90m
  runs: 3h..8h
  estimate: 1.5x
- name: sweep
  queue: research
  count: 60
  requests: {cpu: 24, memory: 64Gi, nvidia.com/gpu: 1}
  every: 0s..48m
  runs: 20m..4h
  estimate: 4h
- name: notebook
  queue: notebooks
  count: 50
  requests: {cpu: 8, memory: 48Gi, nvidia.com/gpu: 1}
  every: 0s..1h
  runs: 1h..8h
