# One image for the server, the proxy, the labs and the operator. Build it from the checkout's root:
#   docker build -f docker/Dockerfile -t qsd-flower .
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
RUN (command -v nginx \
     || (apt-get update && apt-get install -y --no-install-recommends nginx \
         && rm -rf /var/lib/apt/lists/*)) \
 && useradd --uid 10001 qsd && install -d -o qsd /work && python3 -m venv /opt/qsd-flower
ENV PATH=/opt/qsd-flower/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    PYTHONUNBUFFERED=1 \
    FLWR_TELEMETRY_ENABLED=0 \
    FLWR_DISABLE_UPDATE_CHECK=1 \
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION=1

# For a build with no network, fill docker/wheels and pass PIP_NO_INDEX=1.
ARG PIP_NO_INDEX=0
ARG INSTALL="pip install --quiet --no-cache-dir --find-links /src/wheels -c /src/constraints.txt"
# The dependencies have their own layer, so that a change to the source rebuilds in seconds.
COPY docker/wheels /src/wheels
COPY pyproject.toml constraints.txt /src/
RUN python -c "import tomllib; print(*tomllib.load(open('/src/pyproject.toml', 'rb'))\
['project']['dependencies'], sep='\n')" | $INSTALL -r /dev/stdin
COPY README.md LICENSE /src/
COPY conf /src/conf
COPY qsd_flower /src/qsd_flower
ARG EXTRAS=
RUN $INSTALL "/src${EXTRAS}"

ENV HOME=/tmp
USER 10001
WORKDIR /work
ENTRYPOINT ["qsd-flower"]
CMD ["--help"]
