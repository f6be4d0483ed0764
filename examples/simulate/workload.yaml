# Two days of three teams on 256 GPUs. Compare two configurations on it:
#   muster simulate examples/simulate/workload.yaml -c default -c examples/simulate/evicting.yaml
nodes:
- name: gpu
  count: 32
  resources: {cpu: 96, memory: 768Gi, nvidia.com/gpu: 8}
queues:
- {name: training, weight: 4}
- {name: research, weight: 3}
- {name: notebooks, weight: 1}
jobs:
- name: pretrain
  queue: training
  count: 8
  pods: 12
  requests: {cpu: 80, memory: 640Gi, nvidia.com/gpu: 8}
  at: 2h
  every: 4h..8h
  runs: 3h..6h
  estimate: 1.2x
- name: finetune
  queue: research
  count: 70
  pods: 4
  requests: {cpu: 40, memory: 256Gi, nvidia.com/gpu: 4}
  every: 0s..80m
  runs: 1h..7h
  estimate: 1.5x
- name: sweep
  queue: research
  count: 400
  requests: {cpu: 24, memory: 64Gi, nvidia.com/gpu: 1}
  every: 0s..14m
  runs: 20m..4h
  estimate: 4h
- name: notebook
  queue: notebooks
  count: 200
  requests: {cpu: 8, memory: 48Gi, nvidia.com/gpu: 1}
  every: 0s..28m
  runs: 1h..8h
