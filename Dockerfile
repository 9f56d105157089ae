FROM python:3.14-slim-trixie AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /build
COPY deploy/locks/ deploy/locks/
RUN python3 -m venv /opt/stream-acq \
    && /opt/stream-acq/bin/pip install --require-hashes --only-binary :all: -r deploy/locks/run.txt \
    && python3 -m venv /build/tools \
    && /build/tools/bin/pip install --require-hashes --only-binary :all: -r deploy/locks/build.txt
COPY pyproject.toml README.md ./
COPY bn_batch/ bn_batch/
COPY stream_acq/ stream_acq/
RUN /build/tools/bin/hatchling build --target wheel \
    && /opt/stream-acq/bin/pip install --no-deps --no-index dist/*.whl \
    && /opt/stream-acq/bin/pip check

FROM python:3.14-slim-trixie
RUN useradd --uid 10001 --no-create-home --home-dir /data stream-acq \
    && install -d -o 10001 -g 10001 /data
COPY --from=build /opt/stream-acq /opt/stream-acq
# Kernels are compiled on the machine that runs them and kept on the volume, under the name and features
# of its CPU. So the root can be read-only, and a volume that moves to another CPU compiles afresh.
ENV PATH=/opt/stream-acq/bin:$PATH \
    NUMBA_CACHE_DIR=/data/kernels \
    STREAM_ACQ_STATE=/data/state \
    STREAM_ACQ_METRICS_HOST=0.0.0.0 \
    STREAM_ACQ_METRICS_PORT=9464
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 9464
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python3", "-I", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['STREAM_ACQ_METRICS_PORT']), timeout=8); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["stream-acq"]
CMD ["serve"]
