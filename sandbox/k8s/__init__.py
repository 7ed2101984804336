"""Kubernetes' real control plane and the real Flink operator, with a stand-in for the kubelet."""
