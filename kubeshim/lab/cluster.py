"""The former name of the control plane."""

from kubeshim.lab.control_plane import ControlPlane

Cluster = ControlPlane
