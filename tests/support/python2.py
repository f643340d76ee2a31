"""Client 11 on a real Python 2.7."""

import sys

from kubeshim.lab import programs
from kubeshim.lab.cache import cached
from kubeshim.lab.processes import output_of

# Python 2.7 comes without pip, and the host's pip cannot resolve for it, so these are all of the client's needs.
PYTHON_2_PACKAGES = """
    kubernetes==11.0.0 cachetools==3.1.1 certifi==2021.10.8 chardet==4.0.0 enum34==1.1.10 google-auth==1.35.0 idna==2.10
    ipaddress==1.0.23 oauthlib==3.1.0 pyasn1==0.4.8 pyasn1-modules==0.2.8 python-dateutil==2.8.2 PyYAML==5.4.1
    requests==2.27.1 requests-oauthlib==1.3.1 rsa==4.5 setuptools==44.1.1 six==1.16.0 urllib3==1.26.20
    websocket-client==0.59.0
"""


def python_2():
    """Return the interpreter, and the line with which a script finds the client."""

    def install(folder):
        target = "--python-version=2.7", "--abi=cp27mu", "--no-deps", "--no-compile", "--target", folder
        command = [sys.executable, "-m", "pip", "install", *target, *PYTHON_2_PACKAGES.split()]
        output_of("install kubernetes for Python 2.7", command)

    packages = cached("clients/kubernetes-11.0.0-python-2.7", install)
    return programs.python("2.7"), f"import site; site.addsitedir({str(packages)!r})\n"
