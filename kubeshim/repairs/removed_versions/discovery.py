"""The beta EndpointSlice of discovery.k8s.io, whose endpoints had a free `topology` map."""

from kubeshim.api.documents import Object
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, inexpressible, part

_ZONE = "topology.kubernetes.io/zone"
_HOSTNAME = "kubernetes.io/hostname"


class EndpointSlice(Conversion):
    entangled = (("endpoints",),)

    def to_old(self, live: Object) -> None:
        for endpoint in entries(live, "endpoints"):
            topology = endpoint.pop("deprecatedTopology", None) or {}
            if "zone" in endpoint:
                topology[_ZONE] = endpoint.pop("zone")
            if "nodeName" in endpoint:
                topology.setdefault(_HOSTNAME, endpoint["nodeName"])
            if topology:
                endpoint["topology"] = topology

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        stored = [endpoint.get("deprecatedTopology") for endpoint in entries(live, "endpoints")]
        nodes = {str(endpoint.get("addresses")): endpoint.get("nodeName") for endpoint in entries(live, "endpoints")}
        for index, endpoint in enumerate(entries(body, "endpoints")):
            topology = part(endpoint, "topology")
            endpoint.pop("topology", None)
            if _ZONE in topology:
                endpoint["zone"] = topology.pop(_ZONE)
            if _HOSTNAME in topology and topology not in stored:
                # A read shows the node in both places, and a writer may change just one of them.
                before = nodes.get(str(endpoint.get("addresses")))
                if endpoint.get("nodeName") in (None, "", before):
                    endpoint["nodeName"] = topology[_HOSTNAME]
                if topology[_HOSTNAME] in (endpoint["nodeName"], before):
                    del topology[_HOSTNAME]
            if topology and topology not in stored:
                raise inexpressible(
                    ("endpoints", index, "topology"),
                    f"discovery.k8s.io/v1 can store only {_ZONE}, and a {_HOSTNAME} that agrees with nodeName; "
                    "leave out the other keys",
                )
            if topology:
                endpoint["deprecatedTopology"] = topology
