# `make image` builds this. BASE is any Linux image with Python 3.15 or later as python3, and with its venv module.
ARG BASE=python:3.15-slim

FROM ${BASE} AS build
COPY pyproject.toml constraints.txt README.md /source/
COPY kubeshim /source/kubeshim
RUN python3 -m venv /opt/kubeshim \
 && /opt/kubeshim/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
 && /opt/kubeshim/bin/pip uninstall --yes pip

FROM ${BASE}
# The usual base ships no bytecode for the standard library, and a read-only root could never save any.
RUN python3 -m compileall -q -x '/(test|tests|site-packages)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/kubeshim /opt/kubeshim
ENV PATH=/opt/kubeshim/bin:/usr/local/bin:/usr/bin:/bin XDG_STATE_HOME=/tmp
USER 65532:65532
ENTRYPOINT ["kubeshim"]
CMD ["serve", "--in-cluster"]
