"""The beta CertificateSigningRequest, whose signer the server worked out from the request itself."""

from base64 import b64decode

lazy from cryptography import x509

from kubeshim.api.documents import Object
from kubeshim.call import Write
from kubeshim.repairs.removed_versions.conversion import Conversion, entries, fill, inexpressible, part

_LEGACY_SIGNER = "kubernetes.io/legacy-unknown"
_USAGES = ["digital signature", "key encipherment"]


class SigningRequest(Conversion):
    differs = (("status", "conditions"),)

    def default(self, body: Object, live: Object | None) -> None:
        spec = part(body, "spec")
        fill(spec, usages=_USAGES)
        if not spec.get("signerName"):
            spec["signerName"] = part(live, "spec").get("signerName") or _signer(spec)
        for condition in entries(body, "status", "conditions"):
            fill(condition, status="True")

    def to_new(self, body: Object, write: Write, live: Object | None) -> None:
        # The server ignores the spec of an update.
        if write.form in ("create", "apply") and part(body, "spec").get("signerName") == _LEGACY_SIGNER:
            raise inexpressible(
                ("spec", "signerName"),
                f"certificates.k8s.io/v1 does not accept {_LEGACY_SIGNER}, which was the default for all but a "
                "kubelet's requests; name a signer, such as kubernetes.io/kube-apiserver-client",
            )


def _signer(spec: Object) -> str:
    try:
        request = x509.load_pem_x509_csr(b64decode(spec["request"]))
        names = [found.value for found in request.extensions if isinstance(found.value, x509.SubjectAlternativeName)]
        organisations = [name.value for name in request.subject.get_attributes_for_oid(x509.OID_ORGANIZATION_NAME)]
        common_name = str(request.subject.get_attributes_for_oid(x509.OID_COMMON_NAME)[-1].value)
        usages = set(spec["usages"])
    except LookupError, TypeError, ValueError, x509.InvalidVersion, x509.DuplicateExtension:
        return _LEGACY_SIGNER
    if organisations != ["system:nodes"] or not common_name.startswith("system:node:"):
        return _LEGACY_SIGNER
    name_types = {type(name) for alternatives in names for name in alternatives}
    if usages == {*_USAGES, "client auth"} and not name_types:
        return "kubernetes.io/kube-apiserver-client-kubelet"
    if usages == {*_USAGES, "server auth"} and name_types and name_types <= {x509.DNSName, x509.IPAddress}:
        return "kubernetes.io/kubelet-serving"
    return _LEGACY_SIGNER
