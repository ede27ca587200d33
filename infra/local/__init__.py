"""The dev cluster: real servers on loopback, and a simulated kubelet. No container runs."""
