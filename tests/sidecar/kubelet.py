"""As much of a kubelet as a pod's files need: volumes, mounts, variables and a read-only root, in mount namespaces."""

import itertools
import json
import os
import re
import shlex

from kubeshim.lab.processes import clean_environment
from kubeshim.lab.waiting import free_port
from kubeshim.sidecar.inject import inject
from kubeshim.sidecar.options import SidecarOptions
from kubeshim.sidecar.pod import SERVICE_ACCOUNT


def laid_out(spec, folder, apiserver_port, **options):
    """Inject a pod and make its volumes. It shares the machine's network, and so its ports."""
    pod = {"spec": spec}
    inject(pod, SidecarOptions(**options))
    ports = {"9641": str(free_port()), "9642": str(free_port())}
    text = re.sub("964[12]", lambda port: ports[port[0]], json.dumps(pod)).replace("0.0.0.0", "127.0.0.1")
    return Pod(json.loads(text), folder, apiserver_port)


class Pod:
    def __init__(self, pod, folder, port):
        self._folder, self._port, self._generations = folder, port, itertools.count()
        spec = pod["spec"]
        self.containers = {each["name"]: each for each in spec.get("initContainers", []) + spec["containers"]}
        (folder / "automounted").mkdir()
        for volume in spec["volumes"]:
            (folder / volume["name"]).mkdir()
            if "emptyDir" not in volume:
                [item] = volume["downwardAPI"]["items"]
                annotation = re.fullmatch(r"metadata\.annotations\['(.*)'\]", item["fieldRef"]["fieldPath"])[1]
                (folder / volume["name"] / item["path"]).write_text(pod["metadata"]["annotations"][annotation])

    def project(self, files):
        """Write the service account's volume as the kubelet does: a new folder, and then one link swapped."""
        volume = self._folder / "automounted"
        generation = volume / f"..{next(self._generations)}"
        generation.mkdir()
        for name, text in files.items():
            (generation / name).write_text(text)
            if not (volume / name).is_symlink():
                (volume / name).symlink_to(f"..data/{name}")
        (volume / "..next").symlink_to(generation.name)
        os.replace(volume / "..next", volume / "..data")

    def variables(self, name):
        own = {variable["name"]: variable["value"] for variable in self.containers[name].get("env", ())}
        service = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(self._port)}
        return service | own

    def environment(self, name):
        return clean_environment(**self.variables(name))

    def command(self, name, *program):
        """Return the command that runs a container, with `program` in place of its image's executable."""
        container = self.containers[name]
        mounts = list(container.get("volumeMounts", ()))
        if not any(mount["mountPath"] == str(SERVICE_ACCOUNT) for mount in mounts):
            mounts.append({"name": "automounted", "mountPath": str(SERVICE_ACCOUNT), "readOnly": True})
        steps = [["mount", "-t", "tmpfs", "image", path] for path in ("/var/run", "/var/lib")]
        if any(mount["mountPath"].startswith("/etc/") for mount in mounts):
            steps.append(["mount", "-t", "tmpfs", "image", "/etc"])
        for mount in mounts:
            path, options = mount["mountPath"], "bind,ro" if mount.get("readOnly") else "bind"
            steps += [["mkdir", "-p", path], ["mount", "-o", options, str(self._folder / mount["name"]), path]]
        security = container.get("securityContext", {})
        if security.get("readOnlyRootFilesystem"):
            steps += [["mount", "-o", "remount,bind,ro", path] for path in ("/var/run", "/var/lib", "/")]
        user = f"--map-user={security.get('runAsUser', 1000)}"
        steps.append(["exec", "unshare", user, *map(str, program), *container.get("args", ())])
        source = "\n".join(map(shlex.join, steps)) + ' "$@"'
        return ["unshare", "--map-root-user", "--mount", "sh", "-ec", source, "sh"]
