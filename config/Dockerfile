# From the root of the checkout: docker build -f config/Dockerfile -t kubeshim:0.1.0 .
FROM python:3.13-slim AS build
COPY pyproject.toml README.md /source/
COPY kubeshim /source/kubeshim
RUN python -m venv /opt/kubeshim && /opt/kubeshim/bin/pip install --no-cache-dir /source

FROM python:3.13-slim
# The image ships no bytecode for the standard library, and a read-only root could never save any.
RUN python -m compileall -q -x /test/ /usr/local/lib/python3.13
COPY --from=build /opt/kubeshim /opt/kubeshim
ENV PATH=/opt/kubeshim/bin:$PATH XDG_STATE_HOME=/tmp
USER 65532:65532
ENTRYPOINT ["kubeshim"]
CMD ["serve", "--in-cluster"]
