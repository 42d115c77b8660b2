# One image for the server, the proxy, the labs and the operator. Build it from the checkout's root:
#   docker build -f docker/Dockerfile -t qsd-flower .
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE} AS build
# For a build with no network, fill docker/wheels and pass PIP_NO_INDEX=1.
ARG PIP_NO_INDEX=0
ARG EXTRAS=
COPY . /src
RUN python3 -m venv /opt/qsd-flower \
 && /opt/qsd-flower/bin/pip install --no-cache-dir --find-links /src/docker/wheels \
      --constraint /src/constraints.txt "/src${EXTRAS}"

FROM ${BASE_IMAGE}
RUN (command -v nginx \
     || (apt-get update && apt-get install -y --no-install-recommends nginx \
         && rm -rf /var/lib/apt/lists/*)) \
 && useradd --uid 10001 qsd && install -d -o qsd /work
COPY --from=build /opt/qsd-flower /opt/qsd-flower
ENV PATH=/opt/qsd-flower/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    FLWR_TELEMETRY_ENABLED=0 \
    FLWR_DISABLE_UPDATE_CHECK=1 \
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION=1
USER 10001
WORKDIR /work
ENTRYPOINT ["qsd-flower"]
CMD ["--help"]
