# Written by `./dev generate`. Change the source, not this file.
# For linux/amd64 and linux/arm64. Both stages run on the target's architecture, natively or emulated.
ARG BASE=debian:12.15-slim

FROM ${BASE} AS build
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    binutils ca-certificates maven python3-venv
COPY src/pilotage /source/pilotage
RUN python3 -m venv /build \
 && /build/bin/pip install --no-cache-dir --no-compile --no-deps --only-binary :all: -r /source/pilotage/install/pins/wheels-builder.txt \
 && PILOTAGE_CACHE=/cache PYTHONPATH=/source /build/bin/python -m pilotage.install.unpack /image \
 && rm -r /build /cache

FROM ${BASE}
RUN echo 'pilotage:x:65532:65532::/nonexistent:/bin/sh' >>/etc/passwd && echo 'pilotage:x:65532:' >>/etc/group
COPY --from=build /image/ /
ENV PATH=/opt/pilotage/runtime/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    PYTHONPATH=/opt/pilotage/operator \
    PYTHONUNBUFFERED=1 \
    SSL_CERT_FILE=/opt/pilotage/runtime/ssl/cert.pem
# Give amd64 or arm64 if you build for only one, so that database pods keep to its nodes.
ARG ONLY_ARCHITECTURE=
ENV PILOTAGE_ARCHITECTURE=${ONLY_ARCHITECTURE}
USER 65532:65532
ENTRYPOINT ["/opt/pilotage/runtime/bin/python3", "-P", "-m", "pilotage"]
