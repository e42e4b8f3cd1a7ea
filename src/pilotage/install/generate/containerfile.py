"""The Containerfile. It runs the recipes of `pilotage image build`, over a stock Debian."""

import json

from pilotage.install import image, image_base, pins
from pilotage.install.generate import NOTICE
from pilotage.install.objects import NAME

IGNORE = "*\n!src/pilotage\n**/__pycache__\n"


def files() -> dict[str, str]:
    """Return the text of the Containerfile and of .dockerignore, by path."""
    user = image_base.ACCOUNTS[NAME]
    settings = " \\\n    ".join(image.CONFIG["Env"])
    builder = f"/source/pilotage/install/pins/{pins.path(pins.BUILDER).name}"
    text = f"""\
# {NOTICE}
# For linux/amd64 and linux/arm64. Both stages run on the target's architecture, natively or emulated.
ARG BASE=debian:{image_base.point_release()}-slim

FROM ${{BASE}} AS build
RUN apt-get update \\
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \\
    binutils ca-certificates maven python3-venv
COPY src/pilotage /source/pilotage
RUN python3 -m venv /build \\
 && /build/bin/pip install --no-cache-dir --no-compile --no-deps --only-binary :all: -r {builder} \\
 && PILOTAGE_CACHE=/cache PYTHONPATH=/source /build/bin/python -m pilotage.install.unpack /image \\
 && rm -r /build /cache

FROM ${{BASE}}
RUN echo '{NAME}:x:{user}:{user}::/nonexistent:/bin/sh' >>/etc/passwd && echo '{NAME}:x:{user}:' >>/etc/group
COPY --from=build /image/ /
ENV {settings}
# Give amd64 or arm64 if you build for only one, so that database pods keep to its nodes.
ARG ONLY_ARCHITECTURE=
ENV PILOTAGE_ARCHITECTURE=${{ONLY_ARCHITECTURE}}
USER {image.CONFIG["User"]}
ENTRYPOINT {json.dumps(image.CONFIG["Entrypoint"])}
"""
    return {"Containerfile": text, ".dockerignore": f"# {NOTICE}\n{IGNORE}"}
