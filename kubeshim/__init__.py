"""A proxy that lets old Kubernetes clients and scripts run unedited on a current cluster."""

__version__ = "0.2.0"
