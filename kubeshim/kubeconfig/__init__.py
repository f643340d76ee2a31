"""Kubeconfigs, and the clusters, keys and proxies that they name."""
