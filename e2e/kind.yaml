# As close to the sandbox as kind comes: the tests play the kubelets, and start the controllers that they need.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
networking:
  disableDefaultCNI: true
  kubeProxyMode: none
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      extraArgs:
        disable-admission-plugins: ServiceAccount,TaintNodesByCondition
    controllerManager:
      extraArgs:
        controllers: bootstrapsigner,csrapproving,csrsigning
        leader-elect: "false"
    scheduler:
      extraArgs:
        leader-elect: "false"
